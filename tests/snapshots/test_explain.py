"""`explain`: each family of assertion, each framework's signs and likely causes, and what surrounds a failure."""

import pytest
from conftest import coco, rtdetr

from .projects import by_lines, table

TRIGGERED = "RuntimeError: CUDA error: device-side assert triggered\n"


def kernel(condition, file="kernel.cu"):
    return f"{file}:10: run: block: [0,0,0], thread: [3,0,0] Assertion `{condition}` failed.\n"


def traceback(file="train.py", source="total += loss.item()", error=TRIGGERED):
    return f'Traceback (most recent call last):\n  File "{file}", line 12, in step\n    {source}\n{error}'


FAMILIES = {
    "class-target": kernel("t >= 0 && t < n_classes"),
    "index": kernel("index >= -sizes[i] && index < sizes[i]"),
    "index-select": kernel("srcIndex < srcSelectDimSize"),
    "scatter-gather": kernel("idx_dim >= 0 && idx_dim < index_size"),
    "probability-range": kernel("input_val >= zero && input_val <= one"),
    "sampling": kernel("probability tensor contains either `inf`, `nan` or element < 0"),
    "other-assert": kernel("totalElements <= srcSize"),
    "unknown": "",
}
BAD_TARGET = FAMILIES["class-target"]

SIGNS = {
    "entityseg": ["entityseg/arch.py", "EntityFPN"],
    "mlperf-retinanet": ["ssd/model/retinanet.py", "openimages-mlperf", "single_stage_detector"],
    "super-gradients": ["super_gradients/training/a.py", "from super_gradients import x", "super_gradients.training"],
    "timesformer": ["slowfast/models/a.py", "TimeSformer", 'json_stats: {"_type": "train_iter"'],
    "ultralytics": [
        *[f"ultralytics/{folder}/a.py" for folder in ["engine", "yolo", "nn", "utils", "models"]],
        *["Ultralytics YOLOv8.0.1", "Ultralytics 8.3.9 Python-3.11", "yolov5/utils/loss.py", "yolov5/train.py"],
    ],
    "mmseg": ["mmseg/models/a.py", "mmseg/apis/a.py", "mmseg - INFO"],
    "mmdet": ["mmdet/models/a.py", "mmdet/apis/a.py", "mmdet/core/a.py", "mmdet - INFO"],
    "rtdetr": [
        *["solver/det_engine.py", "solver/det_solver.py", "rtdetr_pytorch", "rtdetrv2_pytorch"],
        *["zoo/rtdetr/a.py", "zoo/dfine/a.py", "engine/deim/a.py", "remap_mscoco_category"],
    ],
    "detectron2": [
        *[f"detectron2/{folder}/a.py" for folder in ["engine", "modeling", "layers"]],
        *["d2.engine.train_loop", "d2.utils.events"],
    ],
    "transformers": [
        f"transformers/{name}.py" for name in ["models/a", "modeling_utils", "trainer", "generation/a", "pipelines/a"]
    ],
    "torchvision": ["torchvision/models/detection/a.py"],
    "imagefolder": ["timm/loss/a.py", "timm/data/a.py"],
}
BERT = SIGNS["transformers"][0]

LOGS = {
    "healthy": "epoch 1 step 10 loss 0.4\ndone\n",
    "out-of-memory": traceback(error="torch.OutOfMemoryError: CUDA out of memory.\n"),
    "cpu-target": traceback(error="IndexError: Target 5 is out of bounds.\n"),
    "cpu-void": traceback(error="IndexError: Target 255 is out of bounds.\n"),
    "cpu-index": traceback(error="IndexError: index 7 is out of bounds for dimension 1 with size 7\n"),
    "cpu-empty-tensor": traceback(error="IndexError: index 0 is out of bounds for dimension 0 with size 0\n"),
    "cpu-positions": traceback(source="self.wpe(positions)", error="IndexError: index out of range in self\n"),
    "bce-target": kernel("target_val >= zero && target_val <= one") + traceback(),
    "compiled": kernel("index out of bounds: 0 <= tmp4 < 10") + traceback(),
    "kernel-name-only": "IndexKernel.cu:92\n" + traceback(),
    "unknown-kernel": kernel("width > 0", "custom.cu") + traceback(),
    "disguise-alone": traceback(error="RuntimeError: CUDA error: CUBLAS_STATUS_NOT_INITIALIZED\n"),
    "disguised-assert": BAD_TARGET * 4 + traceback(error="RuntimeError: cuDNN error: CUDNN_STATUS_MAPPING_ERROR\n"),
    "blocking": "CUDA_LAUNCH_BLOCKING=1 python fit.py --lr 0.1\n" + BAD_TARGET + traceback(),
    "no-late-warning": BAD_TARGET + traceback(error=TRIGGERED + "Compile with `TORCH_USE_CUDA_DSA`.\n"),
    "launching-call": BAD_TARGET + traceback(source="F.cross_entropy(logits, labels)"),
    "later-call": BAD_TARGET + traceback(source="loss.backward()"),
    "aborted-rank": "[rank2]: " + BAD_TARGET + "terminate called after throwing an instance of 'c10::Error'\n",
    "before-any-step": "Start training\n" + BAD_TARGET,
    "first-step": "epoch 0 step 0\n" + BAD_TARGET,
    "later-step": "epoch 0 step 412\n" + BAD_TARGET,
    "later-epoch": "epoch 3 step 5\n" + BAD_TARGET,
    "nan-loss": "step 90 loss: nan\n" + FAMILIES["probability-range"],
    "useless-advice": BAD_TARGET + "Try a smaller batch, disable cuDNN, upgrade CUDA or torch.cuda.empty_cache()\n",
    "language-model-loss": traceback(BERT, "ForCausalLMLoss(x)", "IndexError: Target 9 is out of bounds.\n"),
    "token-types": traceback(BERT, "self.token_type_embeddings(x)", "IndexError: index out of range in self\n"),
    "positions": traceback(BERT, "self.position_embeddings(x)", "IndexError: index out of range in self\n"),
    "launch-of-a-config": "$ yolo detect train data=gone.yaml\nUltralytics YOLOv8\n" + BAD_TARGET,
    "launch-of-a-script": "$ torchrun fit.py > log\n" + BAD_TARGET + traceback(SIGNS["torchvision"][0]),
}


def framework_of(terminal, log):
    terminal.project.write("train.log", log)
    return terminal.json("explain", "train.log")["framework"]


@pytest.mark.parametrize("family", FAMILIES)
def test_family(project, terminal, snapshot, family):
    assert terminal.explain(project.write("train.log", FAMILIES[family] + traceback()))["family"] == family
    assert terminal.transcript == snapshot


@pytest.mark.parametrize("name", LOGS)
def test_log(project, terminal, snapshot, name):
    terminal.explain(project.write("train.log", LOGS[name]))
    assert terminal.transcript == snapshot


@pytest.mark.parametrize("framework", SIGNS)
def test_likely_causes_in_a_framework(project, terminal, snapshot, framework):
    for family in ["class-target", "index", "index-select", "scatter-gather", "unknown"]:
        log = project.write(f"{family}.log", FAMILIES[family] + traceback(SIGNS[framework][0]))
        terminal.run(f"explain {log}")

    assert terminal.json("explain", "index.log")["framework"] == framework
    assert terminal.transcript == snapshot


@pytest.mark.parametrize("framework", SIGNS)
def test_each_sign_names_its_framework(terminal, framework):
    for sign in SIGNS[framework]:
        assert framework_of(terminal, f"{sign}\n{BAD_TARGET}") == framework, sign


def test_a_project_wins_over_what_it_is_built_on(terminal):
    signs = [(framework, signs[0]) for framework, signs in SIGNS.items()]
    signs.insert(list(SIGNS).index("rtdetr"), ("transformers", "transformers/models/rt_detr/a.py"))

    for position, (framework, _) in enumerate(signs):
        rest = "\n".join(sign for _, sign in reversed(signs[position:]))
        assert framework_of(terminal, f"{rest}\n{BAD_TARGET}") == framework


def test_the_project_in_the_log_is_checked(project, terminal, snapshot):
    config = rtdetr(project, by_lines(coco([1, 2, 3])))
    terminal.explain(project.write("launched.log", f"python tools/train.py -c {config}\n" + FAMILIES["index"]))
    terminal.run("explain " + project.write("mentioned.log", f"loaded {config}\n" + TRIGGERED))
    assert terminal.transcript == snapshot


def test_the_project_named_by_the_user_is_checked(project, terminal, snapshot):
    terminal.run("explain - " + table(project, [1, 2, 3]), stdin=BAD_TARGET.encode())
    assert terminal.transcript == snapshot


def test_logs_that_cannot_be_read(project, terminal, snapshot):
    project.write("logs/empty.log", "")
    for log in ["gone.log", "logs/empty.log", "logs", "-"]:
        terminal.run(f"explain {log}")
    assert terminal.transcript == snapshot
