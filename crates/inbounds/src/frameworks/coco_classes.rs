//! The classes of MS-COCO and Pascal VOC, which several frameworks assume.

const NAMES: &str = "person,bicycle,car,motorcycle,airplane,bus,train,truck,boat,traffic light,fire hydrant,stop sign,\
    parking meter,bench,bird,cat,dog,horse,sheep,cow,elephant,bear,zebra,giraffe,backpack,umbrella,\
    handbag,tie,suitcase,frisbee,skis,snowboard,sports ball,kite,baseball bat,baseball glove,skateboard,\
     surfboard,tennis racket,bottle,wine glass,cup,fork,knife,spoon,bowl,banana,apple,sandwich,orange,\
     broccoli,carrot,hot dog,pizza,donut,cake,chair,couch,potted plant,bed,dining table,toilet,tv,\
    laptop,mouse,remote,keyboard,cell phone,microwave,oven,toaster,sink,refrigerator,book,clock,vase,\
    scissors,teddy bear,hair drier,toothbrush";
const VOC_NAMES: &str = "aeroplane,bicycle,bird,boat,bottle,bus,car,cat,chair,cow,diningtable,dog,horse,motorbike,\
    person,pottedplant,sheep,sofa,train,tvmonitor";
const UNUSED_IDS: [i64; 10] = [12, 26, 29, 30, 45, 66, 68, 69, 71, 83];

pub fn names() -> Vec<String> {
    NAMES.split(',').map(str::to_owned).collect()
}

pub fn voc_names() -> Vec<String> {
    VOC_NAMES.split(',').map(str::to_owned).collect()
}

pub fn ids() -> impl Iterator<Item = i64> {
    (1..=90).filter(|id| !UNUSED_IDS.contains(id))
}
