<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <parent>
    <groupId>junctionmq</groupId>
    <artifactId>clients</artifactId>
    <version>0</version>
  </parent>
  <artifactId>jms-jakarta</artifactId>

  <dependencies>
    <dependency>
      <groupId>org.apache.activemq</groupId>
      <artifactId>activemq-client</artifactId>
      <version>${activemq6.version}</version>
    </dependency>
  </dependencies>
</project>
