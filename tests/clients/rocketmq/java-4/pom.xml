<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <parent>
    <groupId>junctionmq</groupId>
    <artifactId>rocketmq</artifactId>
    <version>0</version>
  </parent>
  <artifactId>rocketmq-java-4</artifactId>

  <dependencies>
    <dependency>
      <groupId>org.apache.rocketmq</groupId>
      <artifactId>rocketmq-tools</artifactId>
      <version>4.9.8</version>
      <exclusions>
        <exclusion>
          <groupId>ch.qos.logback</groupId>
          <artifactId>*</artifactId>
        </exclusion>
      </exclusions>
    </dependency>
  </dependencies>

  <build>
    <testSourceDirectory>../src</testSourceDirectory>
    <plugins>
      <plugin>
        <artifactId>maven-surefire-plugin</artifactId>
        <executions>
          <!-- A JVM has one header encoding. These tests cover requests in both directions. -->
          <execution>
            <id>binary-headers</id>
            <goals>
              <goal>test</goal>
            </goals>
            <configuration>
              <includes>
                <include>SendTest, PullTest, QueryTest, RequestReplyTest</include>
              </includes>
              <systemPropertyVariables>
                <rocketmq.serialize.type>ROCKETMQ</rocketmq.serialize.type>
              </systemPropertyVariables>
            </configuration>
          </execution>
        </executions>
      </plugin>
    </plugins>
  </build>
</project>
