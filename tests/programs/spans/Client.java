import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.InetSocketAddress;
import java.net.Socket;
import java.nio.charset.StandardCharsets;

/** Loads a server through plain sockets, which no tracer instruments. */
public class Client {
    /** Half of the requests are parts of one trace from upstream, which is not sampled. */
    private static final String PARENT =
        "traceparent: 00-0123456789abcdeffedcba9876543210-00000000000000aa-00\r\n";

    static void load(InetSocketAddress server, int count) throws Exception {
        Pools.serve("platform", count, number -> {
            String request = "GET /cart/" + number + " HTTP/1.1\r\nHost: test\r\n" +
                             (number % 8 == 0 ? PARENT : "") + "Connection: close\r\n\r\n";
            try (Socket socket = new Socket(server.getAddress(), server.getPort())) {
                socket.getOutputStream().write(request.getBytes(StandardCharsets.US_ASCII));
                while (socket.getInputStream().read(new byte[1024]) >= 0) {
                    // The answer says nothing.
                }
            } catch (IOException problem) {
                throw new UncheckedIOException(problem);
            }
        });
    }
}
