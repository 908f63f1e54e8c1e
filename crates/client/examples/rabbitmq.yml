# RabbitMQ, or JunctionMQ over AMQP, in the Java library's form.
guzt:
  mq:
    amqp:
      rabbitmq:
        enable: true
        host: ${RABBITMQ_HOST:127.0.0.1}
        port: ${RABBITMQ_PORT:5672}
        virtualHost: /
        user-name: ${RABBITMQ_USER:guest}
        password: ${RABBITMQ_PASSWORD:guest}
        publishers:
          - { beanName: payments, exchangeName: shop, groupId: payments, messageType: TRANSACTION }
        subscribers:
          - { beanName: order, exchangeName: shop, groupId: order }
          - { beanName: stock, exchangeName: shop, groupId: stock, retryConsumIntervalSeconds: 1 }
          - { beanName: payment, exchangeName: shop, groupId: payment }
          - { beanName: report, exchangeName: shop, groupId: report }
