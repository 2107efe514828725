"""Which of a loader's samples have been read, and whether they come out the same each time."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Iterable

from .batch import Contents

MOST_DIGESTS = 1 << 16


class Seen:
    """A set of indices, at one bit each."""

    def __init__(self) -> None:
        self.count = 0
        self._bits = bytearray()

    def __contains__(self, index: int) -> bool:
        return index >> 3 < len(self._bits) and bool(self._bits[index >> 3] & 1 << (index & 7))

    def add(self, indices: Iterable[int]) -> None:
        bits = self._bits
        for index in indices:
            byte, bit = index >> 3, 1 << (index & 7)
            if byte >= len(bits):
                bits.extend(bytes(byte + 1024 - len(bits)))
            if not bits[byte] & bit:
                bits[byte] |= bit
                self.count += 1


class Draws:
    """Notices a sample whose checked fields differ from one draw to the next."""

    def __init__(self) -> None:
        self.vary = False
        self._names: frozenset[Hashable] = frozenset()
        self._digests: dict[int, int] = {}

    def note(self, indices: list[int], contents: Contents, names: Collection[Hashable], *, is_first: bool) -> None:
        if self.vary or not names or (is_first and len(self._digests) >= MOST_DIGESTS):
            return
        if len(names) != len(self._names):
            self._names, self._digests = frozenset(names), {}

        for index, digest in zip(indices, self._digest(contents, len(indices))):
            if self._digests.get(index, digest) != digest:
                self.vary, self._digests = True, {}
                return
            if len(self._digests) < MOST_DIGESTS:
                self._digests[index] = digest

    def _digest(self, contents: Contents, samples: int) -> list[int]:
        notes = contents.notes
        if len(notes.origins) != samples:
            return []

        checked = {path: contents.tensors[path] for path, name in contents.names.items() if name in self._names}
        if notes.in_order:
            stacked = [tensor for tensor in checked.values() if tensor.shape[:1] == (samples,) and tensor.numel()]
            sums = [tensor.reshape(samples, -1).double().sum(1).nan_to_num().tolist() for tensor in stacked]
            return list(map(hash, zip(*sums)))

        # The user's collation may pad and reorder, so only what is known of each sample by itself will do.
        parts: list[list[Hashable]] = [[frozenset(origin.extremes)] for origin in notes.origins]
        for path, tensor in checked.items():
            if path in notes.owners:
                parts[notes.owners[path]].append(tensor.double().sum().nan_to_num().item())
        return [hash(tuple(part)) for part in parts]
