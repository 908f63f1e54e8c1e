<?xml version="1.0" encoding="UTF-8"?>
<!-- What the RocketMQ suites share. The scenarios in src run with both generations of the remoting client. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <parent>
    <groupId>junctionmq</groupId>
    <artifactId>clients</artifactId>
    <version>0</version>
  </parent>
  <artifactId>rocketmq</artifactId>
  <packaging>pom</packaging>

  <modules>
    <module>../../../benchmarks/rocketmq-load</module>
    <module>../formats</module>
    <module>../soak</module>
    <module>beyond</module>
    <module>grpc</module>
    <module>java-4</module>
    <module>java-5</module>
    <module>leader-kills</module>
    <module>spring</module>
  </modules>

  <properties>
    <rocketmq.version>5.3.3</rocketmq.version>
    <built>${project.basedir}/../../../../target/clients</built>
  </properties>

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

  <build>
    <directory>${built}/${project.artifactId}</directory>
    <plugins>
      <plugin>
        <artifactId>maven-surefire-plugin</artifactId>
        <configuration>
          <!-- A client without a name server asks a host on the internet for one. These settings give it one, point
               that look-up at a closed port, and replace DNS with a file. Clients write logs under user.home. -->
          <argLine>
            -Drocketmq.namesrv.addr=${env.NAMESRV_ADDR} -Drocketmq.namesrv.domain=127.0.0.1:1
            "-Djdk.net.hosts.file=${built}/hosts" -Djava.net.preferIPv4Stack=true
            "-Duser.home=${project.build.directory}/home" -Drocketmq.client.rebalance.lockInterval=1000
            -XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Xmx1g -Dfile.encoding=UTF-8
          </argLine>
          <properties>
            <!-- These tests mostly wait, so many run at once. -->
            <configurationParameters>
              junit.jupiter.execution.parallel.enabled = true
              junit.jupiter.execution.parallel.mode.default = concurrent
              junit.jupiter.execution.parallel.config.strategy = fixed
              junit.jupiter.execution.parallel.config.fixed.parallelism = 16
              junit.jupiter.execution.timeout.default = 120 s
              junit.jupiter.execution.timeout.thread.mode.default = SEPARATE_THREAD
            </configurationParameters>
          </properties>
        </configuration>
      </plugin>
    </plugins>
  </build>
</project>
