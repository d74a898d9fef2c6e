<?xml version="1.0" encoding="UTF-8"?>
<!-- Logging for Storm's daemons and for `sparse run`. Components log at INFO in either case. -->
<Configuration shutdownHook="disable">
  <Appenders>
    <Console name="console">
      <PatternLayout pattern="%d %-5p %c{1} %m%n"/>
    </Console>
  </Appenders>
  <Loggers>
    <Logger name="org.apache.storm.spout.ShellSpout" level="info"/>
    <Logger name="org.apache.storm.task.ShellBolt" level="info"/>
    <Logger name="org.apache.storm.daemon.supervisor.ReadClusterState" level="error"/>
    <Logger name="org.apache.storm.shade" level="error"/>
    <Root level="${sys:stormrec.log.level:-info}">
      <AppenderRef ref="console"/>
    </Root>
  </Loggers>
</Configuration>
