import java.io.Closeable;

/** One connection, used as an application in its protocol would. Each call waits for the broker's answer. */
interface Client extends Closeable {
    /** Sends the letter, and sets its id if this protocol's clients choose one. */
    void send(Address to, Letter letter) throws Exception;

    /** Subscribes, through the selector unless it is null, and acknowledges every message. */
    Inbox subscribe(Address from, String selector) throws Exception;

    /** Subscribes and acknowledges nothing. */
    Inbox borrow(Address from) throws Exception;

    /** Sends the letter with a temporary reply queue, and subscribes to that queue. */
    Inbox request(Address to, Letter letter) throws Exception;

    /** Sends the answer to the reply address of a request that this client received. */
    void reply(Letter request, Letter answer) throws Exception;

    /** A queue in the form that {@link Letter#replyTo} has for this client. */
    Object replyAddress(String queue) throws Exception;

    default Inbox subscribe(Address from) throws Exception {
        return subscribe(from, null);
    }
}
