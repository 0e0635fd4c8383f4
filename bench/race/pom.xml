<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <parent><groupId>bench</groupId><artifactId>parent</artifactId><version>1</version></parent>
  <artifactId>race</artifactId>
  <dependencies>
    <dependency><groupId>bench</groupId><artifactId>job</artifactId><version>1</version></dependency>
    <dependency><groupId>org.apache.kafka</groupId><artifactId>kafka-clients</artifactId><version>${kafka.version}</version></dependency>
    <dependency><groupId>it.unimi.dsi</groupId><artifactId>fastutil-core</artifactId><version>8.5.18</version></dependency>
    <dependency><groupId>redis.clients</groupId><artifactId>jedis</artifactId><version>5.2.0</version></dependency>
  </dependencies>
</project>
