import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;

/** Speaks the line protocol of driver.py. The `kind` of an `open` names a class to host. */
public class Host {
    /** Has a public constructor that takes the options and an Events. */
    interface Guest {
        Object call(String op, JsonNode request) throws Exception;
    }

    private static final ObjectMapper JSON = new ObjectMapper();
    // Kept aside because the command-line tools get System.out to themselves.
    private static final PrintStream OUT = System.out;
    private static final Map<String, Guest> GUESTS = new ConcurrentHashMap<>();

    public static void main(String[] args) throws Exception {
        System.setOut(System.err);
        var in = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line = in.readLine(); line != null; line = in.readLine()) {
            JsonNode request = JSON.readTree(line);
            new Thread(() -> answer(request)).start();
        }
        Runtime.getRuntime().halt(0);
    }

    static void write(Map<String, Object> message) {
        try {
            byte[] line = JSON.writeValueAsBytes(message);
            synchronized (OUT) {
                OUT.write(line);
                OUT.println();
            }
        } catch (java.io.IOException e) {
            throw new java.io.UncheckedIOException(e);
        }
    }

    static String describe(Throwable error) {
        Throwable cause = error.getCause();
        return error + (cause == null ? "" : " <- " + describe(cause));
    }

    private static void answer(JsonNode request) {
        Map<String, Object> reply = new HashMap<>(Map.of("id", request.get("id").asInt()));
        try {
            reply.put("result", run(request));
        } catch (Exception | LinkageError e) {
            reply.put("error", describe(e));
        }
        write(reply);
    }

    private static Object run(JsonNode request) throws Exception {
        String op = request.get("op").asText();
        String name = request.get("name").asText();
        if (!op.equals("open")) {
            return (op.equals("close") ? GUESTS.remove(name) : GUESTS.get(name)).call(op, request);
        }
        var make = Class.forName(request.get("kind").asText()).getConstructor(JsonNode.class, Events.class);
        GUESTS.put(name, (Guest) make.newInstance(request, new Events(name)));
        return null;
    }
}
