/** A queue, or a topic. In AMQP a topic is the exchange of that name. */
record Address(boolean isTopic, String name) {
    static Address queue(String name) {
        return new Address(false, name);
    }

    static Address topic(String name) {
        return new Address(true, name);
    }
}
