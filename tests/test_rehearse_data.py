"""A rehearsal finds every bad sample in few steps, and is honest about what it has read."""

# ruff: noqa: F811
import pytest
from rehearsing import rehearse  # noqa: F401


@pytest.mark.parametrize("workers", [0, 2])
def test_a_sweep_lists_every_bad_sample_and_counts_all_values(rehearse, workers):
    outcome = rehearse(f"""
        class Computed(Dataset):
            __len__ = lambda self: 2000
            __getitem__ = lambda self, i: (torch.ones(4), {{3: 7, 1500: 5, 1501: -1, 1999: 5}}.get(i, i % 5))

        model = nn.Linear(4, 5).cuda()
        for x, y in DataLoader(Computed(), 20, shuffle=True, num_workers={workers}):
            step(model, x, y)
    """)
    assert outcome.bad_samples() == [3, 1500, 1501, 1999]
    assert outcome.coverage == [(2000, 2000, True)] and outcome.progress["steps"] < 15

    (fault,) = outcome.faults
    assert (fault["count"], sorted(fault["values"])) == (4, [-1, 5, 7])
    assert fault["evidence"]["whole"] and sum(count for _, count in fault["evidence"]["seen"]) == 2000


# In each, the bad sample holds no value beyond those that have passed.
HIDDEN = {
    "a hole in a lookup table": ("ids[390, 0] = 4; ids[:390, 0] = torch.arange(390) % 2 * 9", "holed[ids[:, 0]]"),
    "a sum of two fields": ("ids[390, 0] = other[390] = 5; ids[0, 0] = other[1] = 5", "ids[:, 0] + other"),
    "a sum of two columns": ("ids[390] = 5; ids[0, 0] = ids[1, 1] = 5", "ids.sum(1)"),
    "a value that another column may hold": ("ids[390, 0] = ids[:, 1] = 30", "(wide(ids[:, 1]), ids[:, 0])[1]"),
    "a value that a mask usually hides": ("ids[:, 0] = 30; other[390] = 1", "ids[:, 0][other > 0]"),
    "a value that goes through Python": ("ids[390, 0] = 30", "torch.tensor(ids[:, 0].tolist())"),
}


@pytest.mark.parametrize("case", HIDDEN)
def test_a_sweep_misses_nothing(rehearse, case):
    plant, index = HIDDEN[case]
    outcome = rehearse(f"""
        ids, other = torch.zeros(400, 2, dtype=torch.long), torch.zeros(400, dtype=torch.long)
        {plant}
        holed = torch.tensor([0, 1, 2, 3, -1, 4, 5, 6, 7, 8]).cuda()
        table, wide = nn.Embedding(10, 2).cuda(), nn.Embedding(50, 2).cuda()
        for ids, other in DataLoader(TensorDataset(ids, other), 8):
            ids, other = ids.cuda(), other.cuda()
            table({index}).sum().backward()
    """)
    assert outcome.bad_samples() == [390]


def test_a_bound_that_follows_the_batch_is_left_to_the_model(rehearse):
    outcome = rehearse("""
        graphs = [{"x": torch.rand(3 if index == 50 else 9, 2), "edges": torch.tensor([0, 5])} for index in range(60)]
        model = nn.Linear(2, 2).cuda()
        for graph in DataLoader(graphs, 1, collate_fn=lambda batch: batch[0]):
            model(graph["x"].cuda())[graph["edges"].cuda()].sum().backward()
    """)
    assert outcome.bad_samples() == [50]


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


def test_short_epochs_reach_late_validation_and_a_test_loader_built_afterwards(rehearse):
    outcome = rehearse("""
        model = nn.Linear(4, 5).cuda()
        train, validation = DataLoader(labelled(2000, 5), 20, shuffle=True), DataLoader(labelled(60, 5, {41: 5}), 20)

        def evaluate(loader):
            for x, y in loader:
                F.cross_entropy(model(x.cuda()), y.cuda())

        for epoch in range(30):
            for x, y in train:
                step(model, x, y)
            if epoch == 19:
                evaluate(validation)
        evaluate(DataLoader(labelled(40, 5, {7: 9}), 20))
    """)
    assert outcome.bad_samples() == [7, 41] and outcome.progress["steps"] < 60
    assert outcome.coverage == [(2000, 2000, True), (60, 60, True), (40, 40, True)]


@pytest.mark.parametrize("failure", ["assert seen == 100", "assert epoch < 3"])
def test_an_error_is_excused_only_after_the_first_short_evaluation(rehearse, failure):
    script = f"""
        model = nn.Linear(4, 5).cuda()
        train, validation = DataLoader(labelled(40, 5), 20), DataLoader(labelled(100, 5), 20)
        for epoch in range(4):
            for x, y in train:
                step(model, x, y)
            seen = sum(len(model(x.cuda())) for x, _ in validation)
            {failure}
    """
    outcome = rehearse(script, **{"data.passes.SECONDS_OF_REPEATED_EVALUATION": 0})
    assert outcome.progress["ending"] == ("enough" if "seen" in failure else "error")


def test_a_pass_that_only_measures_the_data_does_not_count(rehearse):
    outcome = rehearse("""
        loader, model = DataLoader(labelled(400, 5, {333: 5}), 20), nn.Linear(4, 5).cuda()
        print(sum(x.mean() for x, _ in loader))
        for x, y in loader:
            step(model, x, y)
    """)
    assert outcome.bad_samples() == [333] and outcome.coverage == [(400, 400, True)]


def test_a_loss_that_starts_in_a_later_epoch_gets_all_the_data(rehearse):
    outcome = rehearse("""
        loader, model = DataLoader(labelled(400, 5, {333: 5}), 20), nn.Linear(4, 5).cuda()
        for epoch in range(9):
            for x, y in loader:
                step(model, x, y) if epoch > 4 else model(x.cuda()).sum().backward()
    """)
    assert outcome.bad_samples() == [333]


def test_random_augmentations_are_drawn_again(rehearse):
    outcome = rehearse("""
        class Shifted(Dataset):
            __len__ = lambda self: 100

            def __getitem__(self, i):
                draws[i] += 1
                return torch.ones(4), 9 if i == 42 and draws[i] == 12 else random.randrange(9)

        draws, model = [0] * 100, nn.Linear(4, 9).cuda()
        loader = DataLoader(Shifted(), 10)
        for epoch in range(40):
            for x, y in loader:
                step(model, x, y)
    """)
    (entry,) = outcome.progress["coverage"]
    assert outcome.bad_samples() == [42] and entry["random"] and 20 <= entry["passes"] < 30


@pytest.mark.parametrize(
    "options", ["shuffle=True, drop_last=True", "sampler=WeightedRandomSampler(torch.ones(199), 199)"]
)
def test_samples_that_a_pass_leaves_out_are_sought_in_the_next(rehearse, options):
    outcome = rehearse(f"""
        loader, model = DataLoader(labelled(199, 5), 20, {options}), nn.Linear(4, 5).cuda()
        for epoch in range(12):
            for x, y in loader:
                step(model, x, y)
    """)
    assert outcome.is_clean() and outcome.coverage == [(199, 199, True)]


@pytest.mark.parametrize(
    "loop",
    [
        "for (x, y), _ in zip(loader, other): step(model, x, y)",
        "batches, _ = iter(loader), list(other); [step(model, *next(batches)) for _ in range(len(loader))]",
    ],
)
def test_a_loop_that_counts_on_every_batch_gets_them(rehearse, loop):
    outcome = rehearse(f"""
        loader, other = DataLoader(labelled(200, 5), 10), DataLoader(labelled(200, 5), 10)
        model = nn.Linear(4, 5).cuda()
        for epoch in range(3):
            {loop}
    """)
    assert outcome.is_clean()


def test_a_loader_that_is_left_unread_or_unfinished_is_not_whole(rehearse):
    outcome = rehearse("""
        train, test = [DataLoader(labelled(size, 5), 10) for size in (100, 30)]
        for x, y in train:
            step(nn.Linear(4, 5).cuda(), x, y)
            break
    """)
    assert outcome.coverage == [(10, 100, False), (0, 30, False)]


def test_resuming_a_finished_run_is_a_gap(rehearse):
    outcome = rehearse("""
        model = nn.Linear(4, 5).cuda()
        optimizer = torch.optim.SGD(model.parameters(), 0.1)
        for x, y in DataLoader(labelled(20, 5), 10):
            model(x.cuda())
    """)
    assert "finished run" in outcome.ended_well().progress["gaps"][0]


def test_the_scripts_own_error_is_kept_with_the_faults_so_far(rehearse):
    outcome = rehearse("""
        import sys
        try:
            for x, y in DataLoader(labelled(20, 5, {3: 5}), 10):
                step(nn.Linear(4, 5).cuda(), x, y)
                import not_installed
        except ImportError:
            sys.exit(1)
    """)
    assert outcome.progress["error"]["type"] == "ModuleNotFoundError" and not outcome.progress["error"]["simulated"]
    assert len(outcome.faults) == 1 and outcome.coverage == [(10, 20, False)]


@pytest.mark.parametrize("workers", [0, 1])
def test_a_fault_in_the_dataset_names_its_sample(rehearse, workers):
    outcome = rehearse(f"""
        class Encoded(Dataset):
            __len__ = lambda self: 9
            __getitem__ = lambda self, i: F.one_hot(torch.tensor(i), 6)

        list(DataLoader(Encoded(), 3, num_workers={workers}))
    """)
    assert [sample["index"] for fault in outcome.faults for sample in fault["samples"]] == [6]


IDLE = {"rehearsal.IDLE_STEPS": 30}


def test_an_endless_sampler_stops_once_it_has_given_every_sample(rehearse):
    script = """
        def forever():
            while True:
                yield from torch.randperm(500).tolist()

        model = nn.Linear(4, 5).cuda()
        for x, y in DataLoader(labelled(500, 5, {499: 5}), 10, sampler=forever()):
            step(model, x, y)
    """
    outcome = rehearse(script, **IDLE)
    assert outcome.bad_samples() == [499]
    assert (outcome.progress["ending"], outcome.coverage) == ("enough", [(500, 500, True)])


def test_an_endless_stream_around_a_dataset_is_whole_once_it_has_given_every_sample(rehearse):
    script = """
        class Endless(IterableDataset):
            def __init__(self, dataset):
                self.dataset = dataset

            def __len__(self):
                raise TypeError("the sampler has no length")

            def __iter__(self):
                while True:
                    yield from (self.dataset[index] for index in torch.randperm(90).tolist())

        model = nn.Linear(4, 5).cuda()
        for x, y in DataLoader(Endless(labelled(90, 5, {71: 5})), 10):
            step(model, x, y)
    """
    outcome = rehearse(script, **IDLE)
    assert outcome.bad_samples() == [71] and outcome.coverage == [(90, 90, True)]


def test_an_endless_stream_is_never_whole(rehearse):
    script = """
        class Stream(IterableDataset):
            def __iter__(self):
                while True:
                    yield torch.rand(4), 1

        model = nn.Linear(4, 5).cuda()
        for x, y in DataLoader(Stream(), 10):
            step(model, x, y)
    """
    outcome = rehearse(script, **IDLE, **{"rehearsal.SECONDS_WITHOUT_AN_END": 0})
    assert outcome.progress["ending"] == "enough" and not outcome.is_clean()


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


def test_windows_drawn_at_random_are_never_clean(rehearse):
    script = """
        model = nn.Linear(4, 5).cuda()
        while True:
            step(model, torch.rand(8, 4), torch.tensor(random.choices(range(5), k=8)))
    """
    assert "no DataLoader" in rehearse(script, **IDLE).ended_well().progress["gaps"][0]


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


def test_a_loader_of_one_batch_is_whole_although_it_ended_before_the_model_saw_it(rehearse):
    outcome = rehearse("""
        model = nn.Linear(4, 5).cuda()
        batches = iter(DataLoader(labelled(8, 5), 8))
        (x, y), ahead = next(batches), next(batches, None)
        F.cross_entropy(model(x.cuda()), y.cuda())
    """)
    assert outcome.coverage == [(8, 8, True)]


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


def test_after_the_scripts_own_assert_the_rest_of_the_loader_is_searched(rehearse):
    outcome = rehearse("""
        loader = DataLoader(labelled(200, 5, {3: 5, 90: 255, 120: 5, 199: 5}), 10)
        for x, y in loader:
            step(nn.Linear(4, 5).cuda(), x, torch.where(y == 255, 0, y))
            assert False, "metrics"
    """)
    (fault,) = outcome.faults
    assert sorted(sample["index"] for sample in fault["samples"]) == [3, 120, 199] and fault["values"] == [5]
    assert outcome.progress["error"]["type"] == "AssertionError" and outcome.coverage == [(200, 200, True)]
    assert any("searched only" in sentence for sentence in outcome.progress["assumes"])


def test_a_dataset_that_fails_during_that_search_keeps_what_was_found(rehearse):
    outcome = rehearse("""
        import os
        del os.environ["INBOUNDS_TEST_STRICT"]

        class Damaged(Dataset):
            __len__ = lambda self: 200
            def __getitem__(self, i):
                if i == 150:
                    raise OSError("truncated image")
                return torch.rand(4), 5 if i in (3, 120, 199) else i % 5

        loader = DataLoader(Damaged(), 10)
        for x, y in loader:
            step(nn.Linear(4, 5).cuda(), x, y)
            assert False, "metrics"
    """)
    assert sorted(sample["index"] for sample in outcome.faults[0]["samples"]) == [3, 120]
    assert outcome.progress["error"]["type"] == "AssertionError" and outcome.coverage == [(150, 200, False)]


@pytest.mark.parametrize(("labels", "named"), [("y", [3, 150]), ("y * 1", [3])])
def test_a_fault_on_the_cpu_lists_the_rest_only_if_the_labels_reach_it_as_loaded(rehearse, labels, named):
    outcome = rehearse(f"""
        loader = DataLoader(labelled(200, 5, {{3: 5, 150: 5}}), 10)
        for x, y in loader:
            F.cross_entropy(nn.Linear(4, 5)(x), {labels}).backward()
    """)
    assert sorted(sample["index"] for sample in outcome.faults[0]["samples"]) == named
    assert outcome.progress["error"]["is_fault"]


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


# Each has 60 samples of 2 labels, and two of those are 9.
COUNTED = {
    "as loaded": ("DataLoader(data, 4)", "check(y)", True),
    "at every layer": ("DataLoader(data, 4)", "for layer in range(3): check(y)", True),
    "by image, with batches spared": ("DataLoader(data, 4)", "[check(one) for one in y]", False),
    "among padded queries": ("DataLoader(data, 4)", "check(matched(y, torch.randn(len(y), 50)))", True),
    "at many anchors": ("DataLoader(data, 4)", "check(y.repeat(1, 7))", True),
    "mapped at many anchors": ("DataLoader(data, 4)", "check(y.abs().repeat(1, 7))", False),
    "with replacement": ("DataLoader(data, 4, sampler=RandomSampler(data, True, 600))", "check(y)", False),
    "in two loaders": ("[*DataLoader(data, 4), *DataLoader(data, 6)]", "check(y)", False),
}


@pytest.mark.parametrize("case", COUNTED)
def test_counts_are_those_of_the_stored_labels_or_are_marked_rough(rehearse, case):
    batches, use, is_exact = COUNTED[case]
    outcome = rehearse(f"""
        class Pairs(Dataset):
            __len__ = lambda self: 60
            __getitem__ = lambda self, i: torch.tensor([i % 3, 9 if i in (7, 41) else i % 4])

        def matched(y, costs):
            queries = torch.full(costs.shape, 4).cuda()
            queries[torch.arange(len(y))[:, None], torch.tensor(costs.topk(2).indices.tolist())] = y
            return queries

        def check(y):
            F.cross_entropy(model(torch.rand(y.numel(), 4).cuda()), y.reshape(-1)).backward()

        data, model = Pairs(), nn.Linear(4, 5).cuda()
        for y in {batches}:
            y = y.cuda()
            {use}
    """)
    evidence = outcome.ended_well().faults[0]["evidence"]
    assert evidence["is_rough"] != is_exact
    assert evidence["fillers"] == ([4] if "queries" in case else [])
    if is_exact:
        assert evidence["seen"] == [[0, 35], [1, 34], [2, 35], [3, 14], [9, 2]]


def test_an_iterator_for_validation_that_outlives_an_epoch_does_not_train(rehearse):
    outcome = rehearse("""
        model, train = nn.Linear(4, 5).cuda(), DataLoader(labelled(8, 5), 4)
        val = iter(DataLoader(labelled(8, 5), 4))
        for epoch in range(2):
            for x, y in train:
                step(model, x, y)
            with torch.no_grad():
                model(next(val)[0].cuda())
    """)
    assert [entry["training"] for entry in outcome.ended_well().progress["coverage"]] == [True, False]


@pytest.mark.parametrize(("listed", "declared"), [([1, 2], [1, 2]), ([1, 2, 9], [])])
def test_the_categories_of_a_coco_file_are_noted_if_they_lack_the_bad_id(rehearse, listed, declared):
    outcome = rehearse(f"""
        from types import SimpleNamespace

        data = labelled(12, 3, {{7: 9}})
        data.coco = SimpleNamespace(cats=dict.fromkeys({listed}), catToImgs=dict.fromkeys([1, 2, 9]))
        for x, y in DataLoader(data, 4):
            step(nn.Linear(4, 5).cuda(), x, y)
    """)
    assert outcome.ended_well().faults[0]["evidence"]["declared"] == declared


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
