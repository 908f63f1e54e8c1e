import java.util.List;

/** The Java clients' share of a sample. Its arguments are `write` or `check`, and the names of the halves. */
public final class Sample {
    /** Longer than anyone will run these tests. */
    static final long CENTURIES_MS = 200 * 365 * 86_400_000L;
    static final long DEADLINE_MS = 30_000;

    private Sample() {}

    public static void main(String[] arguments) {
        try {
            for (String half : List.of(arguments).subList(1, arguments.length)) {
                try (JmsSample jms = new JmsSample(half)) {
                    if (arguments[0].equals("write")) {
                        jms.write();
                        RocketMqSample.write(half);
                    } else {
                        jms.check();
                        RocketMqSample.check(half);
                    }
                }
            }
        } catch (Exception | AssertionError failure) {
            failure.printStackTrace();
            System.exit(1);
        }
        System.exit(0);
    }
}
