"""A rehearsal runs a script that was written for a GPU, skips its maths, and raises no alarm from what it made up."""

# ruff: noqa: F811
from rehearsing import rehearse  # noqa: F401


def test_a_script_may_ask_anything_of_cuda(rehearse):
    outcome = rehearse("""
        import threading
        assert torch.cuda.is_available() and torch.cuda.device_count() == 1
        torch.cuda.set_device(0)
        print(torch.cuda.get_device_name(0), torch.cuda.get_device_properties(0).total_memory)

        made = [
            torch.ones(2).to(0), torch.ones(2).to("cuda:1", torch.half), torch.ones(2, device=torch.device("cuda")),
            torch.cuda.FloatTensor(2), torch.ones(2).type("torch.cuda.LongTensor"), torch.ones(2, pin_memory=True),
            torch.ones(2).pin_memory().cuda(non_blocking=True), torch.ones(2).type(torch.cuda.LongTensor),
            torch.rand(2, generator=torch.Generator(device="cuda"), device="cuda"),
        ]
        with torch.device("cuda"), torch.cuda.device(0), torch.cuda.stream(torch.cuda.Stream()):
            made.append(torch.ones(2))
        thread = threading.Thread(target=lambda: made.append(torch.ones(2).cuda()))
        thread.start()
        thread.join()
        assert len(made) == 11 and isinstance(torch.default_generator, torch.Generator)
        assert len({torch.LongTensor, torch.cuda.LongTensor}) == 2 and isinstance(made[4], torch.cuda.LongTensor)
        torch.set_default_tensor_type(torch.cuda.FloatTensor)

        model = torch.compile(nn.DataParallel(nn.Linear(4, 3)).to(0))
        torch.save(model.state_dict(), "a.pt")
        model.load_state_dict(torch.load("a.pt", map_location="cuda:0"))

        optimizer, scaler = torch.optim.AdamW(model.parameters(), fused=True), torch.amp.GradScaler("cuda")
        for x, y in DataLoader(labelled(20, 3), 5, pin_memory=True):
            with torch.autocast("cuda"):
                loss = F.cross_entropy(model(x.cuda().half()), y.cuda())
            scaler.scale(loss).backward()
            scaler.step(optimizer)
            torch.cuda.synchronize()
    """)
    assert outcome.is_clean()


def test_heavy_results_take_no_memory_and_weights_stay_as_they_were(rehearse):
    outcome = rehearse("""
        model = nn.Sequential(nn.Conv2d(3, 64, 3), nn.BatchNorm2d(64), nn.ReLU(True), nn.Dropout(), nn.MaxPool2d(2))
        before = [weight.clone() for weight in model.parameters()]
        optimizer = torch.optim.SGD(model.parameters(), 0.1)

        x = torch.rand(8, 3, 64, 64, requires_grad=True)
        out = model(x)
        assert out.shape == (8, 64, 31, 31) and out.untyped_storage().nbytes() == 4
        (slope,) = torch.autograd.grad(out.mean(), x, create_graph=True)
        (out.mean() + slope.norm()).backward()
        optimizer.step()
        for weight in model.parameters():
            weight.data -= weight.grad

        assert x.grad.shape == x.shape and out.isfinite().all() and out.detach().numpy().std() > 0
        assert all(map(torch.equal, before, model.parameters()))

        # A product of data alone may be index arithmetic.
        assert (torch.ones(200, 200) @ torch.ones(200, 200)).eq(200).all()
    """)
    assert outcome.is_clean()


def test_simulated_indices_are_set_aside_even_after_a_trip_through_python(rehearse):
    outcome = rehearse("""
        model, table = nn.Linear(512, 64).cuda(), torch.arange(10, device="cuda")
        model.bias.data[10:] = -1e4
        for x, y in DataLoader(labelled(64, 10, width=512), 16):
            logits = model(x.cuda())
            table[logits.argmax(1)], table[torch.tensor(logits.argmax(1).tolist())]
            table[torch.arange(64)[logits.argmax(1)]]
            F.cross_entropy(logits, y.cuda()).backward()
    """)
    assert outcome.is_clean() and outcome.progress["set_aside"] >= 3


def test_reading_predictions_does_not_excuse_a_label_that_python_makes(rehearse):
    outcome = rehearse("""
        model = nn.Linear(512, 64).cuda()
        for labels in ([1, 2], [3, 64]):
            logits = model(torch.rand(2, 512))
            logits.argmax(1).tolist(), logits.sum().item()
            F.cross_entropy(logits, torch.tensor(labels).cuda()).backward()
    """)
    assert [fault["values"] for fault in outcome.faults] == [[64]]


def test_an_index_that_python_may_have_made_of_simulated_scores_is_a_doubt(rehearse):
    outcome = rehearse("""
        scores = nn.Linear(512, 64).cuda()(torch.rand(4, 512)).detach().numpy()
        torch.arange(3).cuda()[torch.from_numpy(scores.argsort(1))]
    """)
    assert not outcome.faults and "simulated" in outcome.progress["gaps"][0]


def test_a_label_that_a_simulated_match_picks_is_still_the_samples(rehearse):
    outcome = rehearse("""
        model = nn.Linear(512, 64).cuda()
        data = [(torch.rand(8, 512), torch.tensor([70 if index == 5 else index])) for index in range(12)]
        for batch in DataLoader(data, 3, collate_fn=list):
            for x, labels in batch:
                logits = model(x.cuda())
                F.cross_entropy(logits, labels.cuda()[logits[:, :1].argmax(1)]).backward()
    """)
    assert outcome.bad_samples() == [5]


BCE = """
    model = nn.Sequential(nn.Linear(512, 64), {}).cuda()
    data = labelled(64, 2, width=512)
    {}
    for x, y in DataLoader(data, 8):
        F.binary_cross_entropy(model(x.cuda()), y.cuda()[:, None].expand(-1, 64).float()).backward()
"""


def test_one_real_step_finds_a_missing_sigmoid(rehearse):
    (fault,) = rehearse(BCE.format("nn.Identity()", "")).faults
    assert (fault["basis"], fault["samples"]) == ("model", [])


def test_a_sigmoid_passes_the_real_step(rehearse):
    assert rehearse(BCE.format("nn.Sigmoid()", "")).is_clean()


def test_nan_in_an_input_is_followed_for_real(rehearse):
    assert rehearse(BCE.format("nn.Sigmoid()", "data.tensors[0][51, 7] = torch.nan")).bad_samples() == [51]


def test_ops_are_checked_in_inference_mode(rehearse):
    outcome = rehearse("""
        model = nn.Linear(4, 3).cuda()
        with torch.inference_mode():
            for x, y in DataLoader(labelled(20, 3, {7: 3}), 5):
                F.cross_entropy(model(x.cuda()), y.cuda())
    """)
    assert outcome.bad_samples() == [7]


def test_an_error_on_the_cpu_is_a_fault_only_if_it_ends_the_script(rehearse):
    outcome = rehearse("""
        try:
            torch.arange(3)[torch.tensor([4])]
        except IndexError:
            pass
        torch.arange(3)[torch.tensor([1])]
        torch.arange(5)[torch.tensor([9])]
    """)
    assert [(fault["values"], fault["bound"]) for fault in outcome.faults] == [([9], 5)]
    assert outcome.progress["error"]["is_fault"]


def test_an_error_after_a_caught_fault_is_not_that_fault(rehearse):
    outcome = rehearse("""
        try:
            torch.arange(3)[torch.tensor([4])]
        except IndexError:
            pass
        [][0]
    """)
    assert not outcome.progress["error"]["is_fault"]


def test_the_cpu_that_a_library_takes_for_want_of_a_gpu_counts_as_the_device(rehearse):
    outcome = rehearse("""
        for _, y in DataLoader(labelled(20, 3, {7: 3, 15: 3}), 5):
            F.one_hot(y.to(torch.device("cpu", 0)), 3)
    """)
    assert outcome.bad_samples() == [7, 15]


def test_what_a_gpu_lets_through_is_a_warning(rehearse):
    outcome = rehearse("""
        logits = nn.Linear(4, 1).cuda()(torch.rand(2, 4))
        F.binary_cross_entropy_with_logits(logits, torch.full((2, 1), 255.0).cuda()).backward()
    """)
    assert outcome.is_clean() and len(outcome.warnings) == 1


def test_a_generated_sequence_that_outgrows_its_table_is_a_doubt(rehearse):
    outcome = rehearse("""
        words, places, head = nn.Embedding(64, 512).cuda(), nn.Embedding(8, 512).cuda(), nn.Linear(512, 64).cuda()
        ids = torch.zeros(1, dtype=torch.long)
        with torch.no_grad():
            for _ in range(12):
                ids = torch.cat([ids, head(words(ids) + places(torch.arange(len(ids))))[-1:].argmax(1)])
    """)
    assert not outcome.faults and "generated" in outcome.progress["gaps"][0]


def test_a_detector_names_the_images_with_the_extra_class(rehearse):
    outcome = rehearse("""
        from torchvision.models.detection import FasterRCNN
        from torchvision.models.detection.rpn import AnchorGenerator

        backbone = nn.Conv2d(3, 64, 4, stride=4)
        backbone.out_channels = 64
        anchors = AnchorGenerator(((32,),), ((1.0,),))
        model = FasterRCNN(backbone, 3, min_size=64, max_size=64, rpn_anchor_generator=anchors).cuda()

        box, labels = torch.tensor([[8.0, 8, 40, 40]]), (1, 2, 3, 1, 3, 2)
        data = [(torch.rand(3, 64, 64), {"boxes": box, "labels": torch.tensor([label])}) for label in labels]
        for images, targets in DataLoader(data, 2, collate_fn=lambda batch: tuple(zip(*batch))):
            targets = [{key: value.cuda() for key, value in target.items()} for target in targets]
            sum(model([image.cuda() for image in images], targets).values()).backward()
    """)
    assert outcome.bad_samples() == [2, 4]


def test_an_attention_mask_is_no_spoilt_input(rehearse):
    script = """
        attention, x = nn.MultiheadAttention(8, 2).cuda(), torch.rand(5, 2, 8).cuda()
        attention(x, x, x, attn_mask=torch.ones(5, 5).triu(1).bool().cuda())[0].sum().backward()
    """
    assert rehearse(script, **{"step.SECONDS_OF_REAL_MATHS": 0}).is_clean()


def test_the_compiled_ops_of_mmcv_get_memory_that_they_may_read(rehearse):
    outcome = rehearse("""
        import os, sys
        os.mkdir("mmcv")
        open("mmcv/_ext.py", "w").write(
            "def nms(boxes):\\n"
            "    assert boxes.untyped_storage().nbytes() == 4 * boxes.numel()\\n"
            "    return boxes.new_full([1], 99).long()\\n"
            "def roi_align_forward(features, output):\\n"
            "    raise MemoryError\\n"
        )
        sys.path.insert(0, os.getcwd())
        from mmcv import _ext

        features, output = nn.Conv2d(3, 64, 3).cuda()(torch.rand(2, 3, 32, 32)), torch.full([2], 99.0)
        _ext.roi_align_forward(features, output)
        table = torch.arange(3).cuda()
        table[_ext.nms(features)], table[output.long()]
    """)
    assert outcome.is_clean() and outcome.progress["set_aside"] == 2
