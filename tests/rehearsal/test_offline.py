import http.server
import threading

from ftlog_probe.core import events


def test_nothing_is_sent_and_no_tracker_is_needed(probed, tmp_path, monkeypatch):
    requests = []

    class Hub(http.server.BaseHTTPRequestHandler):
        def parse_request(self):
            requests.append(self.raw_requestline)
            return False

    installed = tmp_path / "site-packages/clearml"
    installed.mkdir(parents=True)
    (installed / "__init__.py").write_text("raise SystemExit('the real tracker started')")
    (tmp_path / "aim.py").write_text("OWN = 1")
    (tmp_path / "wandb").mkdir()
    with http.server.HTTPServer(("127.0.0.1", 0), Hub) as hub:
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{hub.server_port}")
        monkeypatch.setenv("HF_HOME", str(tmp_path / "hf"))
        done = probed(
            """
            import argparse, os, sys
            os.environ["HF_HUB_OFFLINE"] = "0"
            sys.path.append("site-packages")
            import accelerate, datasets, huggingface_hub as hub, lightning, peft, pytest, torch, transformers as tf
            from lightning.pytorch.demos.boring_classes import BoringModel

            hub.login(token="hf_wrong")
            assert hub.whoami()["name"] and not hub.repo_exists("me/model")
            assert hub.create_repo("me/model").repo_id == "me/model"
            assert hub.HfApi().upload_folder(repo_id="me/model", folder_path=".", run_as_future=True).result().oid
            hub.ModelCard("text").push_to_hub("me/model")
            with pytest.raises(ValueError, match="Repo id"):
                hub.create_repo("out/runs/model")
            with pytest.raises(TypeError):
                hub.upload_file(repo="me/model")

            model = tf.GPT2LMHeadModel(tf.GPT2Config(n_layer=1, n_embd=8, n_head=1, vocab_size=9))
            rows = datasets.Dataset.from_dict({"input_ids": [[1, 2]] * 4, "labels": [[1, 2]] * 4})
            arguments = tf.TrainingArguments("out", max_steps=1, report_to=["wandb", "mlflow"], push_to_hub=True)
            trainer = tf.Trainer(model, arguments, train_dataset=rows)
            trainer.train()
            trainer.push_to_hub()
            assert arguments.report_to == ["wandb", "mlflow"] and os.path.exists("out/config.json")
            for each in (model, model.config, rows, peft.get_peft_model(model, peft.LoraConfig())):
                each.push_to_hub("me/model")
            with pytest.raises(ValueError, match="not supported"):
                tf.Trainer(model, tf.TrainingArguments("out", report_to="wandbb"))

            accelerator = accelerate.Accelerator(log_with="trackio")
            accelerator.init_trackers("project")
            accelerator.log({"loss": 1})
            accelerator.get_tracker("trackio", unwrap=True).log({})

            kinds = lightning.pytorch.loggers
            loggers = [kinds.WandbLogger(log_model=True), kinds.MLFlowLogger(), kinds.CometLogger()]
            lightning.Trainer(logger=loggers, max_steps=1, limit_val_batches=0, accelerator="cpu").fit(BoringModel())

            import aim, clearml, mlflow.pytorch, wandb
            with wandb.init(config=argparse.Namespace(rate=0.1), mode="online") as run, mlflow.start_run():
                assert wandb.config.rate == run.config["rate"] == 0.1
                os.makedirs("runs/" + wandb.run.name)
                run.summary["best"] = wandb.Table(columns=["a"])
            assert clearml.Task.init().connect({"rate": 2}) == {"rate": 2} and aim.OWN == 1
            print("reached", flush=True)
            run.use_artifact("data:latest")
            """
        )
        hub.shutdown()
    assert "reached" in done.out, done.errors
    assert not [line for line in requests if not line.startswith((b"GET", b"HEAD"))]
    assert "use_artifact" in done.journal.of(events.GaveUp)[0].reason
    skipped = {event.what for event in done.journal.of(events.Skipped)}
    assert skipped >= {
        "uploads to the Hugging Face Hub",
        *(f"logging to {name}" for name in ("wandb", "trackio", "clearml")),
    }
