"""A GPU's rules of placement, kept on the CPU.

torch's `meta` device holds no values, so it cannot run a fit that stops early or reads its weights.
Here the arithmetic is the CPU's, and memory is only marked as lying on the GPU. That shows a tensor
on the wrong device, and nothing about a GPU's own kernels, memory or speed.
"""

from weakref import WeakSet

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

GPU = torch.device("cuda", 0)
# torch lets these take tensors from both devices.
CROSSING = {"copy_", "__set__", "_has_compatible_shallow_copy_type"}


def tensors(value):
    if isinstance(value, list | tuple):
        return [tensor for part in value for tensor in tensors(part)]
    return [value] if isinstance(value, Tensor) else []


class PretendGPU(TorchFunctionMode):
    def __init__(self):
        super().__init__()
        self.memory, self.steps = WeakSet(), 0

    def holds(self, tensor):
        return tensor.untyped_storage() in self.memory

    def placed(self, result, on_gpu):
        self.memory.update(tensor.untyped_storage() for tensor in tensors(result) if on_gpu)
        return result

    def __torch_function__(self, function, types, args=(), kwargs=None):
        name, kwargs = function.__name__, dict(kwargs or {})
        given = tensors([args, list(kwargs.values())])
        on_gpu = any(map(self.holds, given))
        if function == Tensor.device.__get__ and on_gpu:
            return GPU
        if name in ("numpy", "__array__") and on_gpu:
            raise TypeError("A tensor on the GPU cannot become an array.")
        if name in ("to", "cpu"):
            device, dtype, *_ = torch._C._nn._parse_to(*args[1:] or ["cpu"], **kwargs)
            wanted = on_gpu if device is None else device.type == "cuda"
            return self.placed(args[0].to(dtype or args[0].dtype, copy=wanted != on_gpu), wanted)
        if name in CROSSING:
            return function(*args, **kwargs)
        if kwargs.get("device") is not None:
            on_gpu, kwargs["device"] = torch.device(kwargs["device"]).type == "cuda", "cpu"
            return self.placed(function(*args, **kwargs), on_gpu)
        if name in ("__getitem__", "__setitem__"):
            # An index may lie on the CPU. What it indexes must be on the GPU if the index is.
            given, stray = tensors([args[0], args[2:]]), not self.holds(args[0])
        else:
            stray = False
        if on_gpu and (stray or any(one.ndim and not self.holds(one) for one in given)):
            raise RuntimeError(f"{name} was given tensors on two devices.")
        self.steps += on_gpu and name == "_fused_adamw_"
        return self.placed(function(*args, **kwargs), on_gpu)
