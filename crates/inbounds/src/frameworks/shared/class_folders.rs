use crate::plan::{ClassFolder, FolderOrder, Loader};

pub fn torchvision_loader() -> Loader {
    let extensions = ["jpg", "jpeg", "png", "ppm", "bmp", "pgm", "tif", "tiff", "webp"].map(str::to_owned).to_vec();
    Loader { extensions, class_folder: ClassFolder::Topmost, order: FolderOrder::CodePoint }
}
