import java.util.List;
import java.util.concurrent.locks.LockSupport;

/**
 * The soak's Java clients. The arguments are the messages a second, the messages that a connection carries, and then
 * ends such as `send:amqp:FLOW`. The input holds orders: `p` pauses the receivers, `r` resumes them, `s` stops the
 * senders, and its end ends the program.
 */
public final class Soak {
    private static final long SECOND = 1_000_000_000;
    private static volatile boolean sending = true;

    private Soak() {}

    public static void main(String[] arguments) throws Exception {
        long interval = SECOND / Long.parseLong(arguments[0]);
        long stay = Long.parseLong(arguments[1]);
        for (String end : List.of(arguments).subList(2, arguments.length)) {
            String[] parts = end.split(":");
            Protocol protocol = switch (parts[1]) {
                case "amqp" -> new Amqp();
                case "openwire" -> new OpenWire();
                case "remoting" -> new Remoting(parts[2]);
                case "grpc" -> new Grpc(parts[2]);
                default -> throw new IllegalArgumentException(end);
            };
            boolean sends = parts[0].equals("send");
            new Thread(() -> keepConnecting(protocol, sends, new Flow(parts[2], interval), stay)).start();
        }
        for (int order; (order = System.in.read()) >= 0; ) {
            Flow.receiversPaused = order == 'p';
            sending &= order != 's';
        }
        Runtime.getRuntime().halt(0);
    }

    private static void keepConnecting(Protocol protocol, boolean sends, Flow flow, long stay) {
        while (sending || !sends) {
            long until = flow.count() + stay;
            try {
                if (sends) {
                    protocol.send(flow, () -> sending && flow.count() < until);
                } else {
                    protocol.receive(flow, () -> flow.count() < until);
                }
            } catch (Exception failure) {
                System.err.println((sends ? "sending " : "receiving ") + flow.name + ": " + failure);
                LockSupport.parkNanos(SECOND / 2);
            }
        }
    }
}
