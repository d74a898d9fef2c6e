"""How each service is configured and started."""

import getpass
import json
import shutil
import uuid
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from stormrec.stack import jars, probes, programs
from stormrec.stack.ports import HOST, Ports

# With few cores, the serial collector starts soonest and leaves the most to the others.
_LEAN_JVM = ["-XX:+UseSerialGC", "-XX:-UsePerfData", "-Dlog4j2.disableJmx=true"]
# For JVMs that only coordinate or pass bytes on, the optimising compiler costs more than it saves.
_QUICK_JIT = "-XX:TieredStopAtLevel=1"
_IDLE_JVM = [*_LEAN_JVM, _QUICK_JIT, "-Xms32m", "-Xmx256m"]
# Each worker is started by a JVM that only relays its output. Skipping Log4j's set-up there
# starts the worker sooner, and sends that output to the Supervisor's log.
_LOG_WRITER_JVM = [
    *_IDLE_JVM,
    "-Dlog4j2.loggerContextFactory=org.apache.logging.log4j.simple.SimpleLoggerContextFactory",
    "-Dlog4j2.simplelogLevel=INFO",
]
WORKER_JVM = [*_LEAN_JVM, "-Xms384m", "-Xmx2g"]


@dataclass(frozen=True)
class Service:
    program: str
    prepare: Callable[[Path, Ports], list[str]]
    """Writes the configuration into the service's folder; returns the program's arguments."""
    answers: Callable[[Ports], bool]


def _redis(folder: Path, ports: Ports) -> list[str]:
    return [
        *("--bind", HOST, "--port", str(ports["redis"])),
        *("--appendonly", "yes", "--save", "", "--maxmemory-policy", "noeviction"),
        # Rewriting the file takes a core, and the model's rows hardly compress.
        *("--auto-aof-rewrite-min-size", "512mb", "--rdbcompression", "no"),
    ]


def _memcached(folder: Path, ports: Ports) -> list[str]:
    return [
        *(f"--listen={HOST}", f"--port={ports['memcached']}", "--udp-port=0"),
        *("--memory-limit=256", "--threads=2"),
        f"--user={getpass.getuser()}",  # root must name one
    ]


def _kafka(folder: Path, ports: Ports) -> list[str]:
    broker, controller = (f"{HOST}:{port}" for port in ports.of("kafka"))
    settings = {
        "process.roles": "broker,controller",
        "node.id": 1,
        "listeners": f"PLAINTEXT://{broker},CONTROLLER://{controller}",
        "advertised.listeners": f"PLAINTEXT://{broker}",
        "controller.listener.names": "CONTROLLER",
        "controller.quorum.voters": f"1@{controller}",
        "log.dirs": "data",
        "num.partitions": 4,
        "num.io.threads": 2,
        "num.network.threads": 2,
        "offsets.topic.num.partitions": 1,
        "offsets.topic.replication.factor": 1,
        "transaction.state.log.replication.factor": 1,
        "transaction.state.log.min.isr": 1,
        "group.initial.rebalance.delay.ms": 0,
        # A killed broker is let back in only when its old session has expired.
        "broker.session.timeout.ms": 5000,
        "broker.heartbeat.interval.ms": 500,
    }
    _write_properties(folder / "kafka.properties", settings)
    jvm = [*_LEAN_JVM, "-Xms256m", "-Xmx768m", "-Djava.net.preferIPv4Stack=true", _QUICK_JIT]
    jvm += ["-Dorg.slf4j.simpleLogger.showDateTime=true"]
    jvm += ["-Dorg.slf4j.simpleLogger.dateTimeFormat=yyyy-MM-dd HH:mm:ss,SSS"]
    jvm += ["-cp", f"{jars.kafka()}/*"]
    if not (folder / "data" / "meta.properties").exists():
        tool = ["kafka.tools.StorageTool", "format", "-t", uuid.uuid4().hex[:22]]
        command = ["java", *jvm, *tool, "-c", "kafka.properties"]
        programs.run("format Kafka's storage", command, folder)
    return [*jvm, "kafka.Kafka", "kafka.properties"]


def _zookeeper(folder: Path, ports: Ports) -> list[str]:
    settings = {
        "clientPortAddress": HOST,
        "clientPort": ports["zookeeper"],
        "dataDir": "./data",
        "tickTime": 1000,
        "admin.enableServer": "false",
    }
    _write_properties(folder / "zoo.cfg", settings)
    main = "org.apache.storm.shade.org.apache.zookeeper.server.ZooKeeperServerMain"
    return [*_IDLE_JVM, *storm_options(), "-cp", f"{jars.storm()}/*", main, "./zoo.cfg"]


def _nimbus(folder: Path, ports: Ports) -> list[str]:
    settings = {"nimbus.monitor.freq.secs": 1}
    return _storm_daemon("org.apache.storm.daemon.nimbus.Nimbus", folder, ports, settings)


def _supervisor(folder: Path, ports: Ports) -> list[str]:
    # The Supervisor builds a worker's command from these two names under storm.home.
    (folder / "lib-worker").unlink(missing_ok=True)
    (folder / "lib-worker").symlink_to(jars.storm_worker())
    (folder / "log4j2").mkdir(exist_ok=True)
    shutil.copyfile(jars.FILES / "worker.xml", folder / "log4j2" / "worker.xml")
    settings = {
        "supervisor.slots.ports": ports.of("supervisor")[1:],
        "supervisor.monitor.frequency.secs": 1,
        "supervisor.worker.shutdown.sleep.secs": 1,
        # A restarted Supervisor learns of an older worker's death only by its silence.
        "supervisor.worker.timeout.secs": 10,
        "worker.childopts": [*WORKER_JVM, *jars.loopback_options()],
    }
    return _storm_daemon("org.apache.storm.daemon.supervisor.Supervisor", folder, ports, settings)


def _storm_daemon(main: str, folder: Path, ports: Ports, own: Mapping[str, object]) -> list[str]:
    settings = {
        "storm.local.hostname": HOST,
        "storm.local.dir": str(folder / "data"),
        "storm.zookeeper.servers": [HOST],
        "storm.zookeeper.port": ports["zookeeper"],
        # A killed Nimbus leads again only when its old session has expired.
        "storm.zookeeper.session.timeout": 10_000,
        "storm.zookeeper.connection.timeout": 10_000,
        "nimbus.seeds": [HOST],
        "nimbus.thrift.port": ports["nimbus"],
        "supervisor.thrift.port": ports["supervisor"],
        "topology.worker.logwriter.childopts": " ".join(_LOG_WRITER_JVM),
        **own,
    }
    (folder / "conf").mkdir(exist_ok=True)
    (folder / "conf" / "storm.yaml").write_text(json.dumps(settings, indent=2, ensure_ascii=False))
    return [
        *_IDLE_JVM,
        *storm_options(),
        f"-Ddaemon.name={folder.name}",
        f"-Dstorm.home={folder}",
        f"-Dstorm.log.dir={folder.parent / 'logs'}",
        *("-Dstorm.options=", "-Dstorm.conf.file="),
        *("-cp", f"{jars.storm()}/*:conf", main),
    ]


def storm_options() -> list[str]:
    """For a JVM that runs Storm's servers: listen on loopback, log to standard output."""
    log_settings = (jars.FILES / "console.xml").as_uri()
    return [*jars.loopback_options(), f"-Dlog4j.configurationFile={log_settings}"]


def _write_properties(path: Path, settings: Mapping[str, object]) -> None:
    path.write_text("".join(f"{key}={value}\n" for key, value in settings.items()))


# In the order of starting.
SERVICES = {
    "redis": Service("redis-server", _redis, probes.redis),
    "memcached": Service("memcached", _memcached, probes.memcached),
    "zookeeper": Service("java", _zookeeper, probes.zookeeper),
    "kafka": Service("java", _kafka, probes.kafka),
    "nimbus": Service("java", _nimbus, probes.nimbus),
    "supervisor": Service("java", _supervisor, probes.supervisor),
}
