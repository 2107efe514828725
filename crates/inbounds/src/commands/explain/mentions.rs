//! What a log mentions besides its failure: the framework, and advice. Matched as signatures are.

use crate::frameworks;

/// Something to say if the log holds any of the texts.
#[derive(Clone, Copy)]
pub struct Mention {
    pub texts: &'static [&'static str],
    pub answer: &'static str,
}

/// The name of each framework by its signs. The first that a log shows is taken.
pub fn frameworks() -> Vec<Mention> {
    let mut tiered = Vec::new();
    for framework in frameworks::ALL {
        for signs in framework.log_signs {
            tiered.push((signs.tier, Mention { texts: signs.texts, answer: framework.name }));
        }
    }

    tiered.sort_by_key(|(tier, _)| *tier);
    tiered.into_iter().map(|(_, mention)| mention).collect()
}

/// Advice that a log may show, and why it will not help.
pub static ADVICE: &[Mention] = &[
    Mention {
        texts: &["TORCH_USE_CUDA_DSA"],
        answer: "rebuilding PyTorch with TORCH_USE_CUDA_DSA, or setting it: PyTorch's own kernels do not use it, and \
            it never records the value",
    },
    Mention {
        texts: &[
            "smaller batch",
            "reduce the batch",
            "reducing the batch",
            "reduce batch size",
            "decrease the batch",
            "lower the batch",
            "lower batch size",
        ],
        answer: "a smaller batch: it only changes which step meets the bad value",
    },
    Mention {
        texts: &["cudnn.enabled = False", "disable cuDNN"],
        answer: "turning cuDNN off: the same assertion fires",
    },
    Mention {
        texts: &["upgrade CUDA", "update CUDA", "reinstall CUDA", "update your driver", "upgrade the driver"],
        answer: "another CUDA, cuDNN or driver: the value is out of bounds on all of them",
    },
    Mention {
        texts: &["cuda.empty_cache"],
        answer: "emptying the CUDA cache: after an assert, the process cannot use the GPU again",
    },
];
