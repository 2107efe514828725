"""A rehearsal reads all of the data in few steps, and is honest about what it has read."""

# ruff: noqa: F811
import pytest
from rehearsing import IDLE, rehearse  # noqa: F401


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


def test_windows_drawn_at_random_are_never_clean(rehearse):
    script = """
        model = nn.Linear(4, 5).cuda()
        while True:
            step(model, torch.rand(8, 4), torch.tensor(random.choices(range(5), k=8)))
    """
    assert "no DataLoader" in rehearse(script, **IDLE).ended_well().progress["gaps"][0]


def test_a_loader_of_one_batch_is_whole_although_it_ended_before_the_model_saw_it(rehearse):
    outcome = rehearse("""
        model = nn.Linear(4, 5).cuda()
        batches = iter(DataLoader(labelled(8, 5), 8))
        (x, y), ahead = next(batches), next(batches, None)
        F.cross_entropy(model(x.cuda()), y.cuda())
    """)
    assert outcome.coverage == [(8, 8, True)]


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
