import java.util.function.BooleanSupplier;

/** One client library. Each method returns when `goOn` says so, or throws when its connection fails. */
interface Protocol {
    /** Sends one message at a time through {@link Flow#send}. */
    void send(Flow flow, BooleanSupplier goOn) throws Exception;

    /** Gives each message to {@link Flow#receive}, and then acknowledges it. */
    void receive(Flow flow, BooleanSupplier goOn) throws Exception;
}
