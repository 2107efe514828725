//! What a log mentions besides its failure: the framework, and advice. Matched as signatures are.

/// The first with a sign in the log is taken, so a project comes before what it is built on.
pub static FRAMEWORKS: &[(&str, &[&str])] = &[
    ("entityseg", &["entityseg/arch.py", "EntityFPN"]),
    ("mlperf-retinanet", &["openimages-mlperf", "ssd/model/retinanet.py", "single_stage_detector"]),
    ("super-gradients", &["super_gradients/training", "super_gradients import", "super_gradients.training"]),
    ("timesformer", &["TimeSformer", "slowfast/models", "json_stats: {\"_type\": \"train_iter\""]),
    (
        "ultralytics",
        &[
            "ultralytics/engine",
            "ultralytics/yolo",
            "ultralytics/nn",
            "ultralytics/utils",
            "ultralytics/models",
            "Ultralytics YOLO",
            "Ultralytics 8.3 Python",
            "yolov5/utils",
            "yolov5/train.py",
        ],
    ),
    ("mmseg", &["mmseg/models", "mmseg/apis", "mmseg - INFO"]),
    ("mmdet", &["mmdet/models", "mmdet/apis", "mmdet/core", "mmdet - INFO"]),
    ("transformers", &["transformers/models/rt_detr"]),
    (
        "rtdetr",
        &[
            "solver/det_engine.py",
            "solver/det_solver.py",
            "rtdetr_pytorch",
            "rtdetrv2_pytorch",
            "zoo/rtdetr",
            "zoo/dfine",
            "engine/deim",
            "remap_mscoco_category",
        ],
    ),
    (
        "detectron2",
        &["detectron2/engine", "detectron2/modeling", "detectron2/layers", "d2.engine.train_loop", "d2.utils.events"],
    ),
    (
        "transformers",
        &[
            "transformers/models",
            "transformers/modeling",
            "transformers/trainer.py",
            "transformers/generation",
            "transformers/pipelines",
        ],
    ),
    ("torchvision", &["torchvision/models/detection"]),
    ("imagefolder", &["timm/data/", "timm/loss/"]),
];

/// Advice that a log may show, and why it will not help.
pub static ADVICE: &[(&[&str], &str)] = &[
    (
        &["TORCH_USE_CUDA_DSA"],
        "rebuilding PyTorch with TORCH_USE_CUDA_DSA, or setting it: PyTorch's own kernels do not use it, and it never records the value",
    ),
    (
        &[
            "smaller batch",
            "reduce the batch",
            "reducing the batch",
            "reduce batch size",
            "decrease the batch",
            "lower the batch",
            "lower batch size",
        ],
        "a smaller batch: it only changes which step meets the bad value",
    ),
    (&["cudnn.enabled = False", "disable cuDNN"], "turning cuDNN off: the same assertion fires"),
    (
        &["upgrade CUDA", "update CUDA", "reinstall CUDA", "update your driver", "upgrade the driver"],
        "another CUDA, cuDNN or driver: the value is out of bounds on all of them",
    ),
    (&["cuda.empty_cache"], "emptying the CUDA cache: after an assert, the process cannot use the GPU again"),
];
