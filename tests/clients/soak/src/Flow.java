import static java.nio.charset.StandardCharsets.US_ASCII;

import java.util.Arrays;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.LockSupport;

/** One end of a flow of numbered messages. It prints what happens to each, for ledger.py, which makes the same bodies. */
final class Flow {
    /** Returns once the broker has confirmed the body. */
    interface Delivery {
        void send(byte[] body) throws Exception;
    }

    static volatile boolean receiversPaused;

    final String name;
    private final long intervalNanos;
    private final AtomicLong count = new AtomicLong();

    Flow(String name, long intervalNanos) {
        this.name = name;
        this.intervalNanos = intervalNanos;
    }

    /** How many messages this end has sent or received. */
    long count() {
        return count.get();
    }

    /** A number whose send fails is not sent again. */
    void send(Delivery delivery) throws Exception {
        long next = System.nanoTime() + intervalNanos;
        long number = count.incrementAndGet();
        report("sent", number);
        delivery.send(body(number));
        report("confirmed", number);
        LockSupport.parkNanos(next - System.nanoTime());
    }

    void receive(byte[] body, boolean mayBeRepeat) {
        while (receiversPaused) {
            LockSupport.parkNanos(intervalNanos);
        }
        count.incrementAndGet();
        String head = new String(body, 0, Math.min(body.length, 20), US_ASCII).split(" ")[0];
        long claimed = head.matches("\\d{1,18}") ? Long.parseLong(head) : 0;
        report(!Arrays.equals(body, body(claimed)) ? "damaged" : mayBeRepeat ? "redelivered" : "received", claimed);
    }

    private byte[] body(long of) {
        int size = of % 32 == 0 ? 96 * 1024 : (int) (64 + of * 7919 % 4096);
        String unit = of + " " + name + " ";
        return Arrays.copyOf(unit.repeat(size / unit.length() + 1).getBytes(US_ASCII), size);
    }

    private void report(String event, long of) {
        System.out.println(name + " " + event + " " + of);
    }
}
