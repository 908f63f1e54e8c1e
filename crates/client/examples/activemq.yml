# ActiveMQ Classic, or JunctionMQ over OpenWire.
junctionmq:
  broker: activemq
  address: ${OPENWIRE_URL:tcp://127.0.0.1:61616}
  user: ${ACTIVEMQ_USER:admin}
  password: ${ACTIVEMQ_PASSWORD:admin}
  retryInterval: 1s
  publishers:
    payments: { transactional: true }
  subscribers: [order, stock, payment, report]
