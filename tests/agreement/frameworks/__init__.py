"""One file for each framework. Each holds, in this order:

- `PACKAGES`, the distributions whose versions are reported.
- `generate(project)`, which writes a project, and gives the arguments of `check` and the facts that the oracle needs.
- `start()`, which imports the framework once and shrinks its networks. Nothing above it may import the framework.
- `judge(facts)`, which trains and evaluates in the project's folder, in a forked process. It lets the framework's
  exception out for a crash, and otherwise returns or yields a sentence for each silent error.
"""

# Each framework's file, and the environment that `scripts/agreement` installs it in.
ALL = {
    "transformers": "packages",
    "ultralytics": "packages",
    "mmdet": "packages",
    "detectron2": "detectron2",
    "mmseg": "packages",
    "mmpretrain": "packages",
    "rfdetr": "packages",
    "yolox": "packages",
    "nnunet": "packages",
    "torchvision": "packages",
    "timm": "packages",
    "imagefolder": "packages",
}
