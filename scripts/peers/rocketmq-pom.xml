<?xml version="1.0" encoding="UTF-8"?>
<!-- The jars that scripts/peers/rocketmq runs. The proxy brings the broker. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>junctionmq</groupId>
  <artifactId>rocketmq-peer</artifactId>
  <version>5.3.3</version>
  <packaging>pom</packaging>

  <!-- gRPC names these by version ranges, for which Maven would search Apache's snapshot repository. -->
  <dependencyManagement>
    <dependencies>
      <dependency>
        <groupId>io.grpc</groupId>
        <artifactId>grpc-api</artifactId>
        <version>1.53.0</version>
      </dependency>
      <dependency>
        <groupId>io.grpc</groupId>
        <artifactId>grpc-core</artifactId>
        <version>1.53.0</version>
      </dependency>
    </dependencies>
  </dependencyManagement>

  <dependencies>
    <dependency>
      <groupId>org.apache.rocketmq</groupId>
      <artifactId>rocketmq-namesrv</artifactId>
      <version>${project.version}</version>
    </dependency>
    <dependency>
      <groupId>org.apache.rocketmq</groupId>
      <artifactId>rocketmq-proxy</artifactId>
      <version>${project.version}</version>
    </dependency>
  </dependencies>
</project>
