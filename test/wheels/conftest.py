import pytest

from tools import deps


@pytest.fixture
def site(cu124):
    """Profiles of real toolkits and real copies of NCCL."""
    profiles = {
        name: {"nccl": deps.dependency(name) / "nvidia/nccl"}
        for name in ("nccl-2.18", "nccl-newest-cu12", "nccl-newest-cu13")
    }
    profiles |= {"cu124": {"cuda": cu124, "nccl": deps.site_nccl()}, "cu122": {"cuda": deps.dependency("cuda-12.2")}}
    return profiles


def configured(installation, profiles):
    rule = {"match": "gpu", "gpu": {"arch": "sm_80", "driver": "580.65"}}
    installation.configure({"profiles": profiles, "partitions": [rule]})
    return installation


@pytest.fixture
def host(host, site):
    return configured(host, site)


@pytest.fixture
def cluster(cluster, site):
    return configured(cluster, site)
