"""A rehearsal traces a bad value to the samples that hold it, and to no others."""

# ruff: noqa: F811
import pytest
from rehearsing import IDLE, rehearse  # noqa: F401


def test_rows_that_collation_sorts_and_pads_are_traced_to_their_samples(rehearse):
    outcome = rehearse("""
        texts = [[random.randrange(50) for _ in range(random.randint(3, 9))] for _ in range(300)]
        for row in (5, 6, 250):
            texts[row][1] = 53
        texts[100], texts[200] = [1] * 14, [1] * 13

        def collate(rows):
            return nn.utils.rnn.pad_sequence([torch.tensor(row) for row in sorted(rows, key=len)], batch_first=True)

        words, places = nn.Embedding(50, 2).cuda(), nn.Embedding(12, 2).cuda()
        for ids in DataLoader(texts, 10, collate_fn=collate):
            (words(ids.cuda()) + places(torch.arange(ids.shape[1]))).sum().backward()
    """)
    found = {fault["bound"]: sorted(sample["index"] for sample in fault["samples"]) for fault in outcome.faults}
    assert found == {50: [5, 6, 250], 12: [100, 200]}


def test_no_sample_is_blamed_for_padding(rehearse):
    outcome = rehearse("""
        collate = lambda rows: nn.utils.rnn.pad_sequence(rows, batch_first=True, padding_value=9)
        table = nn.Embedding(9, 2).cuda()
        for ids in DataLoader([torch.arange(2 + index % 3) for index in range(12)], 4, collate_fn=collate):
            table(ids.cuda()).sum().backward()
    """)
    assert [(fault["values"], fault["samples"]) for fault in outcome.faults] == [([9], [])]


@pytest.mark.parametrize("workers", [0, 1])
def test_a_fault_in_the_dataset_names_its_sample(rehearse, workers):
    outcome = rehearse(f"""
        class Encoded(Dataset):
            __len__ = lambda self: 9
            __getitem__ = lambda self, i: F.one_hot(torch.tensor(i), 6)

        list(DataLoader(Encoded(), 3, num_workers={workers}))
    """)
    assert [sample["index"] for fault in outcome.faults for sample in fault["samples"]] == [6]


@pytest.mark.parametrize(
    "batch", ["x[order[at : at + 50]], y[order[at : at + 50]]", "x[at : at + 50], y[at : at + 50]", "shuffled(at)"]
)
def test_batches_taken_by_hand_are_traced_to_their_rows(rehearse, batch):
    script = f"""
        x, y = (tensor.cuda() for tensor in labelled(3000, 5, {{17: 5, 2900: 6}}).tensors)
        model = nn.Linear(4, 5).cuda()
        shuffled = lambda at: (mixed_x[at : at + 50], mixed_y[at : at + 50])
        while True:
            order = torch.randperm(3000)
            if {batch == "shuffled(at)"}:
                mixed_x, mixed_y = x[order], y[order]
            for at in range(0, 3000, 50):
                step(model, *({batch}))
    """
    outcome = rehearse(script, **IDLE)
    assert outcome.bad_samples() == [17, 2900]
    assert (outcome.coverage, outcome.progress["gaps"]) == ([(3000, 3000, True)], [])


def test_a_bad_id_in_a_mapped_file_leads_to_all_the_others(rehearse):
    outcome = rehearse("""
        import numpy as np
        ids = np.random.RandomState(0).randint(0, 90, 5000).astype("uint16")
        ids[[20, 4000]] = 99, 120
        ids.tofile("train.bin")

        def window(at):
            return torch.from_numpy(np.memmap("train.bin", "uint16", "r")[at : at + 32].astype("int64"))

        nn.Embedding(90, 2).cuda()(torch.stack([window(0), window(64)]).cuda()).sum().backward()
    """)
    assert outcome.bad_samples() == [20, 4000] and outcome.faults[0]["samples"][0]["file"].endswith("train.bin")
    assert outcome.faults[0]["evidence"]["values"] == [[99, 1], [120, 1]] and outcome.faults[0]["evidence"]["whole"]


def test_a_mosaic_blames_the_sample_that_stores_the_label(rehearse):
    outcome = rehearse("""
        class Mosaic(Dataset):
            def __init__(self):
                self.annotations = [torch.tensor([[3.0 if n == 7 else n % 3, 3.5]]) for n in range(24)]
            __len__ = lambda self: 24
            def __getitem__(self, i):
                return torch.cat([self.annotations[i], *random.sample(self.annotations, 3)])

        model = nn.Linear(1, 3).cuda()
        loader = DataLoader(Mosaic(), 4, shuffle=True)
        for epoch in range(4):
            for boxes in loader:
                for image in boxes.cuda():
                    F.cross_entropy(model(image[:, 1:]), image[:, 0].long()).backward()
    """)
    assert outcome.bad_samples() == [7] and repr(outcome.faults[0]["samples"][0]["value"]) == "3"
    assert outcome.faults[0]["evidence"]["whole"]
    assert any("mosaic" in sentence for sentence in outcome.progress["assumes"])


def test_batches_made_in_python_show_every_bad_value_and_blame_no_earlier_batch(rehearse):
    outcome = rehearse("""
        table = nn.Embedding(32, 2).cuda()
        earlier = torch.tensor([[1, 2], [1, 32], [33, 2]]).numpy()
        for ids in [[0, 1], [32, 2], [1, 33]]:
            table(torch.tensor(ids).cuda()).sum().backward()
    """)
    assert [value for value, _ in outcome.faults[0]["evidence"]["values"]] == [32, 33]
    assert outcome.bad_samples() == []


DETECTOR = """
    class Mosaic(Dataset):
        def __init__(self):
            # Sample 11 has a coordinate that equals the bad class.
            boxes = [[3 if n in (7, 19) else n % 3, 3 if n == 11 else 20, 40] for n in range(24)]
            self.annotations = [torch.tensor([box]).double().numpy() for box in boxes]
        __len__ = lambda self: 24
        def __getitem__(self, i):
            parts = [self.annotations[i], *random.sample(self.annotations, 3)]
            boxes = torch.cat([torch.from_numpy(part) for part in parts])
            boxes[:, 1:] += torch.rand(4, 2)
            return F.pad(boxes.float(), (0, 0, 0, 6))

    model = nn.Linear(2, 3).cuda()
    loader = DataLoader(Mosaic(), 4, shuffle=True)
    for epoch in range(8):
        for targets in loader:
            targets = targets.cuda().half()
            {}
            for image in range(len(targets)):
                classes = targets[image, :4, 0]
                F.cross_entropy(model(targets[image, :4, 1:].float()), classes.long()).backward()
"""


@pytest.mark.parametrize("rescaling", ["", "targets[..., 1:] = targets[..., 1:] * 1.5", "targets[..., 1:] *= 2"])
def test_an_image_with_as_many_boxes_as_the_batch_has_images_blames_no_other(rehearse, rescaling):
    (fault,) = rehearse(DETECTOR.format(rescaling)).ended_well().faults
    assert sorted((sample["index"], sample["value"]) for sample in fault["samples"]) == [(7, 3), (19, 3)]


def test_classes_that_cannot_be_traced_through_a_rescaling_blame_no_sample(rehearse):
    outcome = rehearse(DETECTOR.format("targets = targets * torch.tensor([1, 1.5, 1.5])"))
    assert outcome.faults and set(outcome.bad_samples()) <= {7, 19}


def test_a_mosaic_whose_labels_are_not_in_memory_says_that_it_may_list_others(rehearse):
    outcome = rehearse("""
        class Mosaic(Dataset):
            __len__ = lambda self: 12
            def __getitem__(self, i):
                parts = [i, *random.sample(range(12), 3)]
                return torch.tensor([int(open(f"{n}.jpg").read()) for n in parts])

        for n in range(12):
            open(f"{n}.jpg", "w").write(str(3 if n == 7 else n % 3))
        loader = DataLoader(Mosaic(), 4)
        for epoch in range(3):
            for classes in loader:
                step(nn.Linear(1, 3).cuda(), torch.rand(16, 1), classes.reshape(-1))
    """)
    assert 7 in outcome.bad_samples() and any("several images" in note for note in outcome.progress["assumes"])


@pytest.mark.parametrize("padded", ["ids + [0] * (9 - len(ids))", "[0] * (9 - len(ids)) + [1] + ids[1:]"])
def test_sequences_that_are_padded_by_hand_are_found_in_their_list(rehearse, padded):
    outcome = rehearse(f"""
        splits = {{name: [random.choices(range(2, 32), k=4 + n % 4) for n in range(20)] for name in ("train", "val")}}
        splits["val"][3][1], splits["val"][18][2] = 32, 33

        table = nn.Embedding(32, 2).cuda()
        def evaluate(copy):
            for at in range(0, 20, 5):
                batch = copy[at : at + 5]
                table(torch.tensor([{padded} for ids in batch]).cuda()).sum().backward()

        evaluate(splits["val"][:])
    """)
    assert [sample["excerpt"] for sample in outcome.faults[0]["samples"]] == ["splits['val'][3]", "splits['val'][18]"]


def test_a_text_with_an_end_mark_is_told_from_those_that_start_alike(rehearse):
    outcome = rehearse("""
        start = "Ticket: the printer on the third floor is out of paper. "
        for split, ends in (("train", ["Soon.", "Now."]), ("test", ["Today.", "The log follows."])):
            open(split + ".txt", "w").write("".join(start + end + "\\n" for end in ends))
        train, test = ([line.strip() + "<eos>" for line in open(split + ".txt")] for split in ("train", "test"))

        class Texts(Dataset):
            def __init__(self, texts):
                self.texts = texts
            __len__ = lambda self: 2
            __getitem__ = lambda self, i: torch.tensor([1, len(self.texts[i])])

        for ids in DataLoader(Texts(test), 2):
            nn.Embedding(70, 2).cuda()(ids.cuda())
    """)
    assert [(sample["file"], sample["line"]) for sample in outcome.faults[0]["samples"]] == [("test.txt", 2)]


def test_a_mask_is_recorded_with_its_image(rehearse):
    outcome = rehearse("""
        import numpy as np
        from PIL import Image

        class Pairs(Dataset):
            __len__ = lambda self: 2
            def __getitem__(self, i):
                return [torch.tensor(np.array(Image.open(name))).long() for name in (f"{i}.jpg", f"{i}_mask.png")]

        for i in range(2):
            Image.new("L", (8, 8), 90).save(f"{i}.jpg")
            Image.new("L", (8, 8), 7 * i).save(f"{i}_mask.png")
        for image, mask in DataLoader(Pairs(), 2):
            step(nn.Conv2d(1, 3, 1), image[:, None].float(), mask)
    """)
    assert [(sample["file"], sample["image"]) for sample in outcome.faults[0]["samples"]] == [("1_mask.png", "1.jpg")]


def test_bad_edges_in_joined_graphs_are_one_fault_that_names_their_graphs(rehearse):
    outcome = rehearse("""
        def graph(n):
            edges = torch.stack([torch.arange(n + 2), torch.arange(n + 2) + 1])
            edges[1, 0] = 900 if n in (2, 9) else 1
            return {"x": torch.rand(n + 3, 4), "edges": edges}

        def join(graphs):
            starts = [sum(len(each["x"]) for each in graphs[:at]) for at in range(len(graphs))]
            edges = [each["edges"] + start for each, start in zip(graphs, starts)]
            return {"x": torch.cat([each["x"] for each in graphs]), "edges": torch.cat(edges, 1)}

        model = nn.Linear(4, 4).cuda()
        for batch in DataLoader([graph(n) for n in range(12)], 4, collate_fn=join):
            model(batch["x"].cuda())[batch["edges"].cuda()[1]].sum().backward()
    """)
    assert (len(outcome.faults), outcome.bad_samples()) == (1, [2, 9])
