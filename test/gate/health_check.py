import subprocess


def health_check(gated, name, *options, **more):
    """As slurmd runs HealthCheckProgram=."""
    variables = {"SLURMD_NODENAME": name, "SLURM_CONF": gated.environment["SLURM_CONF"]}
    command = [gated.gpuenv, "--config", gated.gpus[name].config, "gate", *options]
    return subprocess.Popen(command, env=variables | more, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
