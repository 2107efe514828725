"""Frameworks and launchers that would refuse to run without a GPU."""

# ruff: noqa: F811
import json
import sys

from rehearsing import PRELUDE, rehearse  # noqa: F401


def test_lightning_validates_after_a_short_epoch_and_goes_on_to_what_follows(rehearse):
    script = """
        import lightning as L

        class Classifier(L.LightningModule):
            def __init__(self):
                super().__init__()
                self.head = nn.Linear(4, 5)

            def training_step(self, batch):
                return F.cross_entropy(self.head(batch[0]), batch[1])

            def validation_step(self, batch):
                self.log("val_loss", self.training_step(batch))

            def configure_optimizers(self):
                return torch.optim.Adam(self.parameters())

            def train_dataloader(self):
                return DataLoader(labelled(2000, 5, {1777: 5}), 20, shuffle=True)

            def val_dataloader(self):
                return DataLoader(labelled(100, 5, {88: 5}), 20)

        options = {"accelerator": "gpu", "devices": 4, "strategy": "ddp", "precision": "16-mixed", "logger": False}
        trainer = L.Trainer(max_epochs=9999, check_val_every_n_epoch=3, enable_progress_bar=False, **options)
        trainer.fit(Classifier())
        trainer.validate(Classifier(), DataLoader(labelled(40, 5, {31: 5}), 20))
    """
    outcome = rehearse(script, **{"rehearsal.IDLE_STEPS": 40})
    assert outcome.bad_samples() == [31, 88, 1777] and outcome.progress["steps"] < 80
    assert sorted(outcome.coverage) == [(40, 40, True), (100, 100, True), (2000, 2000, True)]


def test_the_trainer_evaluates_although_it_never_reaches_that_step(rehearse):
    outcome = rehearse("""
        from transformers import GPT2Config, GPT2LMHeadModel, Trainer, TrainingArguments

        def texts(size, bad):
            ids = torch.randint(300, (size, 16))
            ids[bad, 0] = 300
            return [{"input_ids": row, "labels": row} for row in ids]

        model = GPT2LMHeadModel(GPT2Config(vocab_size=300, n_embd=128, n_layer=1, n_head=2))
        options = {"bf16": True, "tf32": True, "optim": "paged_adamw_8bit", "gradient_accumulation_steps": 2}
        arguments = TrainingArguments("out", eval_strategy="steps", eval_steps=100, save_strategy="no", **options)
        Trainer(model, arguments, train_dataset=texts(2000, 1234), eval_dataset=texts(20, 13)).train()
    """)
    assert outcome.bad_samples() == [13, 1234] and outcome.progress["steps"] < 60
    assert outcome.coverage == [(2000, 2000, True), (20, 20, True)]


def test_ranks_stay_in_step_and_pool_their_samples(project):
    project.write(
        "train.py",
        PRELUDE
        + """
import os, time
import torch.distributed as dist

dist.init_process_group("nccl")
rank = int(os.environ["LOCAL_RANK"])
model = nn.SyncBatchNorm.convert_sync_batchnorm(nn.Sequential(nn.Linear(4, 5), nn.BatchNorm1d(5))).to(rank)
model = nn.parallel.DistributedDataParallel(model, device_ids=[rank])

data = labelled(4000, 5, {301: 5, 3644: 5})
for x, y in DataLoader(data, 10, sampler=DistributedSampler(data, shuffle=False)):
    # Steps this slow are worth sweeping.
    time.sleep(0.1)
    step(model, x, y)
    dist.all_reduce(model(x).sum().detach())
dist.barrier(device_ids=[rank])
""",
    )
    launch = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--nproc-per-node=2", "train.py"]
    process = project.run("rehearse", "--no-fence", "--format", "json", "--", *launch)
    report = json.loads(process.stdout)

    assert report["verdict"] == "crash", process.stderr
    assert sorted(sample["index"] for sample in report["faults"][0]["samples"]) == [301, 3644]
    assert [(entry["seen"], entry["samples"]) for entry in report["coverage"]] == [(4000, 4000)]
    assert any("not run through it again" in sentence for sentence in report["assumes"])


def test_accelerate_launches_a_script_that_asks_for_mixed_precision(project):
    script = """
from accelerate import Accelerator

accelerator = Accelerator(mixed_precision="fp16")
model, loader = accelerator.prepare(nn.Linear(4, 5), DataLoader(labelled(200, 5, {9: 5, 150: 6}), 10, shuffle=True))
for x, y in loader:
    accelerator.backward(F.cross_entropy(model(x), y))
"""
    project.write("train.py", PRELUDE + script)
    launch = [sys.executable, "-m", "accelerate.commands.launch", "--num_processes=1", "train.py"]
    process = project.run("rehearse", "--no-fence", "--format", "json", "--", *launch)
    report = json.loads(process.stdout)

    assert [sample["index"] for fault in report["faults"] for sample in fault["samples"]] == [9, 150], process.stderr
    assert (report["gaps"], [entry["seen"] for entry in report["coverage"]]) == ([], [200])


def test_a_packed_sample_is_traced_to_each_bad_record(rehearse):
    outcome = rehearse("""
        import json
        from datasets import Dataset as Table
        from tokenizers import Tokenizer, models, pre_tokenizers
        from transformers import PreTrainedTokenizerFast

        words = Tokenizer(models.WordLevel({f"word{n}": n for n in range(50)}, "word0"))
        words.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
        tokenizer = PreTrainedTokenizerFast(tokenizer_object=words, eos_token="word0")
        tokenizer.add_tokens(["<tool>"])

        texts = [f"word{n + 1} word7 {'<tool>' if n in (2, 3, 9) else 'word8'} word9" for n in range(12)]
        with open("texts.jsonl", "w") as file:
            file.writelines(json.dumps({"text": text}) + "\\n" for text in texts)

        ids = [token for text in texts for token in tokenizer.encode(text + " word0")]
        packed = Table.from_dict({"input_ids": [ids[:30], ids[30:]]}).with_format("torch")
        table = nn.Embedding(50, 2).cuda()
        for batch in DataLoader(packed):
            table(batch["input_ids"].cuda()).sum().backward()
    """)
    (fault,) = outcome.ended_well().faults
    assert [(sample["index"], sample["file"], sample["line"]) for sample in fault["samples"]] == [
        (0, "texts.jsonl", 3),
        (0, "texts.jsonl", 4),
        (1, "texts.jsonl", 10),
    ]
    assert fault["samples"][0]["excerpt"] == "word3 word7 <tool> word9"
