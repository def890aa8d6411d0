"""The paper's detector grid on eight Slurm jobs with a GPU each. Change the queue and path."""

from dask_jobqueue import SLURMCluster

import simgap

if __name__ == "__main__":
    with SLURMCluster(
        queue="gpu",
        cores=1,  # one step at a time, with all of the job's processors
        job_cpu=8,
        nanny=False,  # which would hold PyTorch to one of them
        memory="48GB",
        walltime="24:00:00",
        job_extra_directives=["--gres=gpu:1"],
        worker_extra_args=["--resources", "GPU=1"],
        scheduler_options={"dashboard_address": "127.0.0.1:0"},
    ) as cluster:
        cluster.scale(jobs=8)
        simgap.run(
            "detectors", scale="paper", cache="/shared/cache", scheduler=cluster.scheduler_address
        )
