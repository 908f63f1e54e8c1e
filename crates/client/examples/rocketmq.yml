# Apache RocketMQ, or JunctionMQ over its protocol.
junctionmq:
  broker: rocketmq
  address: ${NAMESRV_ADDR:127.0.0.1:9876}
  accessKeyId: ${ROCKETMQ_ACCESS_KEY:}
  accessKeySecret: ${ROCKETMQ_SECRET_KEY:}
  handshakeTimeout: 60s  # a broker that has just started is slow to register
  sendTimeout: 30s
  retryInterval: 1s
  publishers:
    payments: { transactional: true }
  subscribers: [order, stock, payment, report]
