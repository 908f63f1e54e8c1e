<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <parent>
    <groupId>junctionmq</groupId>
    <artifactId>rocketmq</artifactId>
    <version>0</version>
  </parent>
  <artifactId>rocketmq-java-5</artifactId>

  <dependencies>
    <dependency>
      <groupId>org.apache.rocketmq</groupId>
      <artifactId>rocketmq-tools</artifactId>
      <version>${rocketmq.version}</version>
    </dependency>
    <dependency>
      <groupId>org.apache.rocketmq</groupId>
      <artifactId>rocketmq-example</artifactId>
      <!-- Few releases of the examples are published. They run on the client above. -->
      <version>5.5.0</version>
      <exclusions>
        <exclusion>
          <groupId>*</groupId>
          <artifactId>*</artifactId>
        </exclusion>
      </exclusions>
    </dependency>
  </dependencies>

  <build>
    <plugins>
      <plugin>
        <artifactId>maven-compiler-plugin</artifactId>
        <configuration>
          <skipMain>true</skipMain>
          <compileSourceRoots>
            <root>${project.basedir}/src</root>
            <root>${project.basedir}/../src</root>
          </compileSourceRoots>
        </configuration>
      </plugin>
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
