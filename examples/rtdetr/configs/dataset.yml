task: detection
num_classes: 3
remap_mscoco_category: False

train_dataloader:
  dataset:
    type: CocoDetection
    img_folder: data/images
    ann_file: data/train.json

val_dataloader:
  dataset:
    type: CocoDetection
    img_folder: data/images
    ann_file: data/val.json
