//! What to look for in a log. Only letters and `<`, `>` and `=` are compared, so the numbers here are examples.

use crate::frameworks::crash_log::Family;

/// What kind of evidence a signature is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Strength {
    /// The text of a known assertion.
    Assertion,
    /// The error that the same fault raises on the CPU.
    Cpu,
    /// A kernel's name, which counts only beside some sign of an assert.
    KernelFile,
    /// The form of an assertion, with a text that is not known.
    KernelLine,
    Generic,
    /// An error that an earlier assert can cause.
    Disguise,
    /// Another problem altogether.
    Other,
}

pub struct Signature {
    pub strength: Strength,
    pub family: Family,
    pub texts: &'static [&'static str],
    pub meaning: &'static str,
}

pub static SIGNATURES: &[Signature] = &[
    Signature {
        strength: Strength::Assertion,
        family: Family::ClassTarget,
        texts: &["t >= 0 && t < n_classes", "cur_target >= 0 && cur_target < n_classes"],
        meaning: "a class label given to cross_entropy or nll_loss is negative, or not below the number of classes",
    },
    Signature {
        strength: Strength::Assertion,
        family: Family::ClassTarget,
        texts: &["target index is out of bounds"],
        meaning: "a class label given to multi_margin_loss is outside the number of classes",
    },
    Signature {
        strength: Strength::Assertion,
        family: Family::Index,
        texts: &["index >= -sizes[i] && index < sizes[i]", "-sizes[i] <= index && index < sizes[i]"],
        meaning: "a tensor was indexed, as in x[idx], with a value outside its size",
    },
    Signature {
        strength: Strength::Assertion,
        family: Family::Index,
        texts: &[
            "index out of bounds: 0 <= tmp",
            "index out of bounds: tmp",
            "index out of bounds: 0 <= tl.broadcast_to",
            "index out of bounds: 0 <= indirect",
        ],
        meaning: "code compiled by torch.compile used an index outside a tensor's size",
    },
    Signature {
        strength: Strength::Assertion,
        family: Family::Index,
        texts: &["idx >= -self_dim_size && idx < self_dim_size", "dstIndex < dstFillDimSize"],
        meaning: "index_fill was given an index outside the tensor's size",
    },
    Signature {
        strength: Strength::Assertion,
        family: Family::Index,
        texts: &["idx < numel && idx >= -numel"],
        meaning: "take or put was given an index outside the tensor's size",
    },
    Signature {
        strength: Strength::Assertion,
        family: Family::IndexSelect,
        texts: &["srcIndex < srcSelectDimSize"],
        meaning: "an embedding or index_select was given an id that is negative, or not below the table's size",
    },
    Signature {
        strength: Strength::Assertion,
        family: Family::IndexSelect,
        texts: &["input[emb] < numRows", "Invalid input index in EmbeddingBag"],
        meaning: "an EmbeddingBag was given an id outside its table",
    },
    Signature {
        strength: Strength::Assertion,
        family: Family::ScatterGather,
        texts: &[
            "idx_dim >= 0 && idx_dim < index_size",
            "indexValue >= 0 && indexValue <",
            "scatter gather kernel index out of bounds",
        ],
        meaning: "gather, scatter or one_hot was given an index that is negative, or not below the size",
    },
    Signature {
        strength: Strength::Assertion,
        family: Family::ScatterGather,
        texts: &["ind >=0 && ind < ind_dim_size", "vectorized gather kernel index out of bounds"],
        meaning: "a row lookup (an embedding, gather, index_select or x[idx]) was given an index outside the table",
    },
    Signature {
        strength: Strength::Assertion,
        family: Family::ScatterGather,
        texts: &[
            "vectorized scatter kernel index out of bounds",
            "tma scatter add index out of bounds",
            "tma scatter reduce index out of bounds",
        ],
        meaning: "a scatter was given an index that is negative, or not below the size",
    },
    Signature {
        strength: Strength::Assertion,
        family: Family::ProbabilityRange,
        texts: &["input_val >= zero && input_val <= one", "input >= 0. && input <= 1."],
        meaning: "an input to binary_cross_entropy is NaN or outside 0 to 1",
    },
    Signature {
        strength: Strength::Assertion,
        family: Family::ProbabilityRange,
        texts: &["target_val >= zero && target_val <= one"],
        meaning: "a target of binary_cross_entropy is NaN or outside 0 to 1, as a mask of 0 and 255 is",
    },
    Signature {
        strength: Strength::Assertion,
        family: Family::ProbabilityRange,
        texts: &["0 <= p1 && p1 <= 1"],
        meaning: "a probability given to bernoulli is NaN or outside 0 to 1",
    },
    Signature {
        strength: Strength::Assertion,
        family: Family::Sampling,
        texts: &[
            "probability tensor contains either `inf`, `nan` or element < 0",
            "invalid multinomial distribution",
            "Assertion `!(val < zero)",
            "Assertion `val >= zero",
            "cumdist[size - 1] >",
            "!at::_isnan(val)",
            "!_isinf(val)",
            "sum > accZero",
            "THCNumerics<T>::ge(val, zero)",
        ],
        meaning: "multinomial was given probabilities that are NaN, infinite, negative or all zero",
    },
    Signature {
        strength: Strength::Assertion,
        family: Family::Sampling,
        texts: &["Assertion `input[0] != 0"],
        meaning: "torch._assert_async failed and its message was lost; this is usually multinomial's check for NaN probabilities, and otherwise an accumulating index_put",
    },
    Signature {
        strength: Strength::Assertion,
        family: Family::OtherAssert,
        texts: &["dstIndex < dstAddDimSize"],
        meaning: "index_add or index_reduce was given an index that is negative, or not below the size",
    },
    Signature {
        strength: Strength::Assertion,
        family: Family::OtherAssert,
        texts: &["dstIndex < dstCopyDimSize", "idx >= 0 && idx < self_dim_size"],
        meaning: "index_copy was given an index that is negative, or not below the size",
    },
    Signature {
        strength: Strength::Assertion,
        family: Family::OtherAssert,
        texts: &["Assertion `end >= begin"],
        meaning: "the offsets given to an EmbeddingBag decrease",
    },
    Signature {
        strength: Strength::Assertion,
        family: Family::OtherAssert,
        texts: &["maxind < outputImageSize", "index < outputImageSize"],
        meaning: "max_unpool was given an index outside its output",
    },
    Signature {
        strength: Strength::Assertion,
        family: Family::OtherAssert,
        texts: &["totalElements <= srcSize"],
        meaning: "masked_scatter has more positions to fill than values, as when image tokens outnumber image features",
    },
    Signature {
        strength: Strength::Assertion,
        family: Family::OtherAssert,
        texts: &["Assertion `repeat >= 0", "result_size == cumsum_ptr", "Invalid input! In `repeat_interleave`"],
        meaning: "repeat_interleave was given a negative count, or counts that do not add up to output_size",
    },
    Signature {
        strength: Strength::Assertion,
        family: Family::OtherAssert,
        texts: &["invalid Poisson rate"],
        meaning: "poisson was given a negative rate",
    },
    Signature {
        strength: Strength::Cpu,
        family: Family::ClassTarget,
        texts: &["Error: Target 5 is out of bounds", "Error: target out of range"],
        meaning: "a class label given to the loss is negative, or not below the number of classes",
    },
    Signature {
        strength: Strength::Cpu,
        family: Family::ScatterGather,
        texts: &["Class values must be smaller than num_classes", "Class values must be non-negative"],
        meaning: "one_hot was given a class that is negative, or not below the number of classes",
    },
    Signature {
        strength: Strength::Cpu,
        family: Family::ScatterGather,
        texts: &["RuntimeError: index 5 is out of bounds for dimension"],
        meaning: "gather or scatter was given an index that is negative, or not below the size",
    },
    Signature {
        strength: Strength::Cpu,
        family: Family::Index,
        texts: &["IndexError: index 5 is out of bounds for dimension", "out of range: tried to access index"],
        meaning: "a tensor was indexed with a value outside its size",
    },
    Signature {
        strength: Strength::Cpu,
        family: Family::IndexSelect,
        texts: &[
            "index out of range in self",
            "INDICES element is out of DATA bounds",
            "index out of range: Tried to access index",
            "which is not in the valid range [0",
        ],
        meaning: "an embedding or index_select was given an id that is negative, or not below the table's size",
    },
    Signature {
        strength: Strength::Cpu,
        family: Family::ProbabilityRange,
        texts: &[
            "all elements of input should be between 0 and 1",
            "all elements of target should be between 0 and 1",
            "Expected p_in >= 0 && p_in <= 1",
        ],
        meaning: "a probability is NaN or outside 0 to 1",
    },
    Signature {
        strength: Strength::Cpu,
        family: Family::OtherAssert,
        texts: &[
            "index_copy_(): index 5 is out of bounds",
            "Found an invalid max index",
            "Number of elements of source < number of ones in mask",
            "repeats can not be negative",
            "allocated size does not match required size",
            "Expected Tensor with single nonzero value",
        ],
        meaning: "an op was given an index or a count outside its bounds",
    },
    Signature {
        strength: Strength::KernelFile,
        family: Family::ClassTarget,
        texts: &[
            "ClassNLLCriterion",
            "nll_loss_forward_reduce_cuda",
            "nll_loss_forward_no_reduce_cuda",
            "nll_loss2d_forward_kernel",
            "NLLLoss2d.cu",
        ],
        meaning: "the kernel of nll_loss failed, so a class label is probably outside the number of classes",
    },
    Signature {
        strength: Strength::KernelFile,
        family: Family::IndexSelect,
        texts: &["indexSelectLargeIndex", "indexSelectSmallIndex", "THCTensorIndex.cu"],
        meaning: "the kernel of index_select failed, so an id is probably outside an embedding table",
    },
    Signature {
        strength: Strength::KernelFile,
        family: Family::ScatterGather,
        texts: &["ScatterGatherKernel.cu", "THCTensorScatterGather.cu", "vectorized_gather_kernel"],
        meaning: "the kernel of gather and scatter failed, so an index is probably out of bounds",
    },
    Signature {
        strength: Strength::KernelFile,
        family: Family::Index,
        texts: &["IndexKernel.cu"],
        meaning: "the indexing kernel failed, so an index is probably out of bounds",
    },
    Signature {
        strength: Strength::KernelFile,
        family: Family::ProbabilityRange,
        texts: &["BCECriterion.cu"],
        meaning: "the kernel of binary_cross_entropy failed, so an input is probably NaN or outside 0 to 1",
    },
    Signature {
        strength: Strength::KernelFile,
        family: Family::Sampling,
        texts: &["MultinomialKernel.cu", "sampleMultinomialOnce"],
        meaning: "the kernel of multinomial failed, so its probabilities are probably NaN",
    },
    Signature {
        strength: Strength::KernelLine,
        family: Family::OtherAssert,
        texts: &["block: [0,0,0], thread: [0,0,0] Assertion"],
        meaning: "a kernel's assertion failed, and it is not one of PyTorch's known ones; its file and condition are the clue",
    },
    Signature {
        strength: Strength::Generic,
        family: Family::Unknown,
        texts: &["device-side assert triggered", "cudaErrorAssert", "CUDA_ERROR_ASSERT"],
        meaning: "a kernel's assertion failed, and the log does not say which",
    },
    Signature {
        strength: Strength::Disguise,
        family: Family::Unknown,
        texts: &[
            "CUBLAS_STATUS_EXECUTION_FAILED",
            "CUBLAS_STATUS_NOT_INITIALIZED",
            "CUBLAS_STATUS_ALLOC_FAILED",
            "CUBLAS_STATUS_INTERNAL_ERROR",
            "CUBLAS_STATUS_MAPPING_ERROR",
            "cublas runtime error",
        ],
        meaning: "cuBLAS failed, as it does after an assert in an earlier kernel, and also when memory is short",
    },
    Signature {
        strength: Strength::Disguise,
        family: Family::Unknown,
        texts: &[
            "CUDNN_STATUS_NOT_INITIALIZED",
            "CUDNN_STATUS_EXECUTION_FAILED",
            "CUDNN_STATUS_INTERNAL_ERROR",
            "CUDNN_STATUS_MAPPING_ERROR",
            "Unable to find a valid cuDNN algorithm",
        ],
        meaning: "cuDNN failed, as it does after an assert in an earlier kernel, and also when memory is short",
    },
    Signature {
        strength: Strength::Disguise,
        family: Family::Unknown,
        texts: &["HSA_STATUS_ERROR_EXCEPTION", "hipErrorLaunchFailure", "HIP error: unspecified launch failure"],
        meaning: "a ROCm kernel aborted, which is all that a failed assertion prints in a default build",
    },
    Signature {
        strength: Strength::Disguise,
        family: Family::Unknown,
        texts: &["OOM RuntimeError is raised due to the huge memory cost"],
        meaning: "the framework reported running out of memory, as it does for any error in label assignment",
    },
    Signature {
        strength: Strength::Disguise,
        family: Family::Unknown,
        texts: &[
            "ncclUnhandledCudaError",
            "unhandled cuda error",
            "watchdog thread terminated with exception: CUDA error",
        ],
        meaning: "NCCL met a CUDA error that an earlier kernel left behind",
    },
    Signature {
        strength: Strength::Other,
        family: Family::None,
        texts: &[
            "CUDA out of memory",
            "CUDA error: out of memory",
            "HIP out of memory",
            "OutOfMemoryError",
            "cuda runtime error (2) : out of memory",
        ],
        meaning: "the GPU really ran out of memory",
    },
    Signature {
        strength: Strength::Other,
        family: Family::None,
        texts: &["no kernel image is available"],
        meaning: "this PyTorch build has no code for this GPU; install a build that supports it",
    },
    Signature {
        strength: Strength::Other,
        family: Family::None,
        texts: &["Watchdog caught collective operation timeout", "NCCL communicator was aborted"],
        meaning: "an NCCL collective timed out, because a rank hung, died or fell behind",
    },
    Signature {
        strength: Strength::Other,
        family: Family::None,
        texts: &["an illegal memory access was encountered"],
        meaning: "a kernel made an illegal memory access, often through a tensor on another device or a custom kernel; that is no assertion, though it does not clear the labels",
    },
    Signature {
        strength: Strength::Other,
        family: Family::None,
        texts: &[
            "CUDA error: misaligned address",
            "CUDA error: an illegal instruction",
            "uncorrectable ECC error",
            "CUDA error: the launch timed out",
        ],
        meaning: "the GPU or a kernel failed in a way that is no assertion",
    },
    Signature {
        strength: Strength::Other,
        family: Family::None,
        texts: &[
            "CUDA driver version is insufficient",
            "no CUDA-capable device",
            "No CUDA GPUs are available",
            "invalid device ordinal",
            "NVIDIA driver on your system is too old",
            "Torch not compiled with CUDA enabled",
            "devices are busy or unavailable",
        ],
        meaning: "the GPU or its driver is not available to this process",
    },
    Signature {
        strength: Strength::Other,
        family: Family::None,
        texts: &["Expected all tensors to be on the same device"],
        meaning: "tensors on different devices were combined",
    },
];
