"""A real slurmdbd for a test cluster, on loopback, with a MariaDB of its own."""

import os
import pwd
import subprocess

from tools.cluster import free_ports, wait_until
from tools.files import write

SLURMDBD_CONF = """\
AuthInfo=socket={root}/munge.sock
CommunicationParameters=NoInAddrAny
DbdHost=localhost
DbdPort={port}
SlurmUser={admin}
PidFile={root}/slurmdbd.pid
StorageType=accounting_storage/mysql
StorageHost=localhost
StorageUser=slurm
"""
SLURM_CONF = """\
AccountingStorageType=accounting_storage/slurmdbd
AccountingStorageHost=127.0.0.1
AccountingStoragePort={port}
AccountingStoragePass={root}/munge.sock
AccountingStorageEnforce=limits,qos
AccountingStorageTRES=gres/gpu,gres/gpu:h100
"""


def start_accounting(cluster):
    """For `running_cluster`, as `before_slurm`."""
    root, admin = cluster.root, pwd.getpwuid(os.getuid()).pw_name
    (port,) = free_ports(1)
    database = root / "database"
    database.mkdir(mode=0o700)  # It asks for no password, so nobody else may reach its socket.
    options = ["--no-defaults", f"--user={admin}", f"--datadir={database}", "--innodb-log-file-size=8M"]
    options += ["--innodb-flush-method=nosync", "--debug-no-sync"]
    subprocess.run(["mariadb-install-db", *options, "--skip-test-db"], check=True, capture_output=True)
    cluster.start_daemon(
        "mariadbd", *options, f"--socket={database}/socket", "--skip-networking", "--skip-grant-tables"
    )
    wait_until((database / "socket").exists, "MariaDB")
    conf = SLURMDBD_CONF.format(root=root, port=port, admin=admin)
    write(root / "slurmdbd.conf", conf).chmod(0o600)
    with (root / "slurm.conf").open("a") as slurm_conf:
        slurm_conf.write(SLURM_CONF.format(root=root, port=port))
    cluster.start_daemon("slurmdbd", "-D", wrapper=["env", f"MYSQL_UNIX_PORT={database}/socket"])
    add = ["sacctmgr", "-i", "add", "cluster", "gpuenv"]
    wait_until(lambda: subprocess.run(add, env=cluster.environment, capture_output=True).returncode == 0, "slurmdbd")
