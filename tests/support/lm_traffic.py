"""Counts what torch's operations do with the logits and with the head's weights."""

import weakref

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

_PRODUCTS = {"mm", "addmm", "addmm_"}
# These touch one entry of a large tensor for each token, or none.
_SPARSE = {"gather", "index_put_", "scatter_", "scatter_add_", "nll_loss_forward", "new_empty"}
# These make the host wait for the device.
_SYNCHRONISING = {"nonzero", "_local_scalar_dense", "equal", "masked_select"}


class Traffic(TorchDispatchMode):
    """Watches each operation on a tensor that has a number for each of so many `words`.

    A tensor is taken for the weights if its other dimension is `features`, which no tile may have.
    """

    def __init__(self, words, features=None):
        super().__init__()
        self.words, self.features = words, features
        self.products = 0  # Multiplications in matrix products, for each word.
        self.product_bytes = 0  # Of logits, written or read by those products.
        self.other_bytes = 0  # Of logits, by all other operations, samples of them included.
        self.weight_bytes = 0  # Of the weights and their gradient, by any operation.
        self.events = []  # "product" and "wait", in their order.
        self.peak_bytes = 0  # The most that tensors made within the block have held at once.
        self._held = {}

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        result = function(*args, **kwargs)
        name = function.overloadpacket.__name__
        inputs = _plain_tensors((args, {key: kwargs[key] for key in kwargs.keys() - {"out"}}))
        outputs = _plain_tensors(result)
        is_masked = name == "index" and any(each.dtype == torch.bool for each in inputs)
        if name in _SYNCHRONISING or is_masked:
            self.events.append("wait")
        if not function.is_view:
            self._note_memory(outputs, known=_plain_tensors((args, kwargs)))
            self._note_traffic(name, inputs, outputs)
        return result

    def _note_traffic(self, name, inputs, outputs):
        tensors = inputs + outputs
        wide = [each for each in tensors if each.ndim >= 2 and self.words in each.shape]
        if name in _PRODUCTS and wide:
            left, right = inputs[-2:]
            self.products += left.numel() * right.shape[1] / self.words
            self.events.append("product")
        if name in _SPARSE:
            return
        for tensor in tensors:
            size = tensor.numel() * tensor.element_size()
            if tensor.ndim < 2:
                continue
            if self.features in tensor.shape[-2:]:
                is_hidden = max(tensor.shape) < self.words / 8
                self.weight_bytes += 0 if is_hidden else size
            elif name in _PRODUCTS:
                self.product_bytes += size
            else:
                self.other_bytes += size

    def _note_memory(self, outputs, known):
        known_memory = {each.untyped_storage().data_ptr() for each in known}
        for storage in (each.untyped_storage() for each in outputs):
            address = storage.data_ptr()
            if address not in known_memory and address not in self._held:
                self._held[address] = storage.nbytes()
                weakref.finalize(storage, self._held.pop, address, None)
        self.peak_bytes = max(self.peak_bytes, sum(self._held.values()))


def _plain_tensors(tree):
    tensors = [
        each for each in tree_leaves(tree) if type(each) in (torch.Tensor, torch.nn.Parameter)
    ]
    return [each for each in tensors if not each.is_meta]
