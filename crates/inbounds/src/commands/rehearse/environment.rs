//! The variables that keep a rehearsal away from GPUs, experiment trackers, the scheduler and the network.

use std::process::Command;

use super::scratch::Layout;

/// On Windows an empty variable counts as unset.
const NO_DEVICE: &str = if cfg!(windows) { "-1" } else { "" };
const NO_GPUS: &[(&str, &str)] = &[("CUDA_VISIBLE_DEVICES", NO_DEVICE), ("HIP_VISIBLE_DEVICES", NO_DEVICE)];

/// These hold with `--allow-network` too: a rehearsal's losses mean nothing.
const NO_TRACKERS: &[(&str, &str)] = &[
    ("WANDB_MODE", "disabled"),
    ("SWANLAB_MODE", "disabled"),
    ("NEPTUNE_MODE", "debug"),
    ("COMET_START_ONLINE", "0"),
    ("CLEARML_OFFLINE_MODE", "1"),
    ("HF_HUB_DISABLE_TELEMETRY", "1"),
    ("DO_NOT_TRACK", "1"),
    ("NO_ALBUMENTATIONS_UPDATE", "1"),
    ("YOLO_AUTOINSTALL", "false"),
];

/// Libraries then use their caches at once, and do not retry for minutes.
const OFFLINE: &[(&str, &str)] = &[
    ("HF_HUB_OFFLINE", "1"),
    ("HF_DATASETS_OFFLINE", "1"),
    ("TRANSFORMERS_OFFLINE", "1"),
    ("YOLO_OFFLINE", "true"),
    ("PIP_NO_INDEX", "1"),
];

/// The log keeps its order, and no plot waits to be closed.
const UNATTENDED: &[(&str, &str)] = &[("PYTHONUNBUFFERED", "1"), ("MPLBACKEND", "Agg")];

/// With these a framework would wait for the job's other ranks, requeue the job, or resume a tracked run.
const REMOVED: &[&str] = &[
    "SLURM_JOB_ID",
    "SLURM_JOBID",
    "SLURM_LOCALID",
    "SLURM_NODEID",
    "SLURM_NPROCS",
    "SLURM_NTASKS",
    "SLURM_PROCID",
    "LSB_JOBID",
    "MLFLOW_RUN_ID",
    "MLFLOW_EXPERIMENT_ID",
];

pub fn set(command: &mut Command, layout: &Layout, allow_network: bool) {
    command.envs([NO_GPUS, NO_TRACKERS, UNATTENDED].concat());
    command.env("MLFLOW_TRACKING_URI", format!("sqlite:///{}", layout.run().join("mlflow.db").display()));

    if !allow_network {
        command.envs(OFFLINE.iter().copied());
        #[cfg(target_os = "linux")]
        command.env("GLOO_SOCKET_IFNAME", "lo");
    }
    for name in REMOVED {
        command.env_remove(name);
    }
}
