openapi: 3.1.0
info:
  title: JunctionMQ HTTP API
  version: 0.1.0
paths:
  # The broker, its topology and its clients

  # Users, vhosts and permissions

  # Policies and definitions

  # Messages, topics and groups

  # Finding messages, the disk, audit and backup

components:
  schemas:
    # The broker, its topology and its clients

    # Users, vhosts and permissions

    # Policies and definitions

    # Messages, topics and groups

    # Finding messages, the disk, audit and backup
