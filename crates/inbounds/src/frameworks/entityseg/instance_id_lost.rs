use crate::finding::{Defect, Remedy, Repair, Reported, Rule, Strategy, Topic};

const REPAIR: &str = "in the mapper, drop the instances that have no pixel left, by adding after \
    filter_empty_instances:\n    \
    instances = instances[torch.as_tensor(np.isin(instances.instanceid.numpy(), instance_map))]\n\
    or, without touching code, set INPUT.CROP.ENABLED to False and keep INPUT.MIN_SIZE_TRAIN at or above the \
    images' short side";

pub static RULE: Rule = Rule {
    name: "instance-id-lost",
    topic: Topic::Augmentation,
    summary: "An instance id can outlive its pixels",
    explanation: "EntitySeg one-hot encodes the augmented instance map up to its largest id and picks a channel for each \
        surviving box. If a crop or a resize removes every pixel of the top instance and keeps its box, that \
        index is out of bounds. The finding names an image and one draw that fails. The repair is code, which \
        `fix` prints.",
    defects: &[
        Reported {
            defect: Defect::InstanceLost,
            message: "an instance id can outlive its pixels",
            unit: "image",
            help: REPAIR,
        },
        Reported {
            defect: Defect::InstanceUndecided,
            message: "an image has too many crops to try them all",
            unit: "image",
            help: "drop instances without pixels in the mapper, which makes every draw safe",
        },
    ],
};

pub fn remedy() -> Remedy {
    let consequence = "instances that a draw removes are not trained on in that step";
    Remedy::new(Strategy::Correct, REPAIR, consequence, Repair::ByHand)
}
