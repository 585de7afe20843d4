import com.fasterxml.jackson.databind.JsonNode;
import java.util.List;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.springframework.context.annotation.AnnotationConfigApplicationContext;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.kafka.annotation.EnableKafka;
import org.springframework.kafka.annotation.KafkaListener;
import org.springframework.kafka.config.ConcurrentKafkaListenerContainerFactory;
import org.springframework.kafka.core.DefaultKafkaConsumerFactory;

/** One instance of a Spring application with a listener. Spring commits by itself. */
public class SpringApp implements Host.Guest {
    private final AnnotationConfigApplicationContext context = new AnnotationConfigApplicationContext();

    @EnableKafka
    @Configuration(proxyBeanMethods = false)
    public static class Application {
        public final List<String> topics;
        private final JsonNode options;
        private final Events events;

        public Application(JsonNode options, Events events) {
            this.topics = Settings.strings(options.get("topics"));
            this.options = options;
            this.events = events;
        }

        @Bean
        ConcurrentKafkaListenerContainerFactory<byte[], byte[]> kafkaListenerContainerFactory() {
            var factory = new ConcurrentKafkaListenerContainerFactory<byte[], byte[]>();
            factory.setConsumerFactory(new DefaultKafkaConsumerFactory<>(Settings.consumer(options)));
            factory.getContainerProperties().setConsumerRebalanceListener(events);
            return factory;
        }

        @KafkaListener(topics = "#{__listener.topics}")
        void listen(ConsumerRecord<byte[], byte[]> record) {
            events.records(List.of(record));
        }
    }

    public SpringApp(JsonNode options, Events events) {
        context.registerBean(Application.class, options, events);
        context.refresh();
    }

    @Override
    public Object call(String op, JsonNode request) {
        context.close();
        return null;
    }
}
