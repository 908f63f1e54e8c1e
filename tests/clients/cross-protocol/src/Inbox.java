import static org.junit.jupiter.api.Assertions.assertNotNull;

import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.Callable;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;

/** What one subscription has received. Messages are read on the test's thread, so a failure to read fails the test. */
final class Inbox {
    static final int DEADLINE_MS = 15_000;

    private final BlockingQueue<Callable<Letter>> arrivals = new LinkedBlockingQueue<>();

    void add(Callable<Letter> arrival) {
        arrivals.add(arrival);
    }

    int size() {
        return arrivals.size();
    }

    Letter next() throws Exception {
        Callable<Letter> arrival = arrivals.poll(DEADLINE_MS, TimeUnit.MILLISECONDS);
        assertNotNull(arrival, "no message before the deadline");
        return arrival.call();
    }

    List<String> texts(int count) throws Exception {
        List<String> texts = new ArrayList<>();
        while (texts.size() < count) {
            texts.add(next().text());
        }
        return texts;
    }
}
