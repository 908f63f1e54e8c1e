# Alibaba Cloud RocketMQ, in the Java library's form. Create the topic PAY_ORDER and the five groups first.
guzt:
  mq:
    aliyun:
      rocketmq:
        enable: true
        name-server-addr: ${ALIYUN_ENDPOINT}
        access-key-id: ${ALIYUN_ACCESS_KEY}
        access-key-secret: ${ALIYUN_SECRET_KEY}
        publishers:
          - { beanName: payments, groupId: GID_payments, messageType: TRANSACTION }
        subscribers:
          - { beanName: order, groupId: GID_order }
          - { beanName: stock, groupId: GID_stock, retryConsumIntervalSeconds: 1 }
          - { beanName: payment, groupId: GID_payment }
          - { beanName: report, groupId: GID_report }
