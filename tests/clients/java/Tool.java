import com.fasterxml.jackson.databind.JsonNode;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.OutputStream;
import java.io.PrintStream;
import java.lang.reflect.InvocationTargetException;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.apache.kafka.common.utils.internals.Exit;

/** Runs the main class of one of Kafka's command-line tools, without the cost of a new JVM. */
public class Tool implements Host.Guest {
    // The console producer flushes only in its shutdown hook.
    private final List<Runnable> hooks = new ArrayList<>();

    private Integer status;

    public Tool(JsonNode options, Events events) {
        Exit.setShutdownHookAdder((name, hook) -> hooks.add(hook));
        Exit.setExitProcedure((code, message) -> {
            // A tool may catch this, print it and exit again. A real one would be gone by then.
            status = status == null ? code : status;
            System.setOut(new PrintStream(OutputStream.nullOutputStream()));
            System.setErr(System.out);
            throw new Error("exit");
        });
    }

    @Override
    public Object call(String op, JsonNode request) throws ReflectiveOperationException {
        if (op.equals("close")) {
            return null;
        }
        var output = new ByteArrayOutputStream();
        var errors = new ByteArrayOutputStream();
        PrintStream log = System.err;
        status = null;
        System.setIn(new ByteArrayInputStream(request.get("input").asText().getBytes(StandardCharsets.UTF_8)));
        System.setOut(new PrintStream(output, true));
        System.setErr(new PrintStream(errors, true));
        try {
            String[] arguments = Settings.strings(request.get("arguments")).toArray(String[]::new);
            Class.forName(request.get("main").asText()).getMethod("main", String[].class).invoke(null, (Object) arguments);
        } catch (InvocationTargetException e) {
            if (status == null) {
                e.getCause().printStackTrace();
                status = 1;
            }
        } finally {
            hooks.forEach(Runnable::run);
            hooks.clear();
            System.setOut(log);
            System.setErr(log);
        }
        return Map.of("status", status == null ? 0 : status, "output", output.toString(), "errors", errors.toString());
    }
}
