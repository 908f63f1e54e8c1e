# The broker runs inside the program, in memory. `data: FOLDER` keeps its messages.
junctionmq:
  broker: embedded
  retryInterval: 1s
  publishers:
    payments: { transactional: true }
  subscribers: [order, stock, payment, report]
