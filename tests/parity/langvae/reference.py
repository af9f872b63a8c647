"""Trains and saves a model with the real LangVAE package, and records what it computes.

It runs in an environment of its own: `reference.py OUT ENCODER DECODER EPOCHS [POOLING]`.
"""

import json
import shutil
import sys
from pathlib import Path

import torch
from langvae import LangVAE
from langvae.data_conversion.tokenization import TokenizedDataSet
from langvae.decoders import SentenceDecoder
from langvae.encoders import SentenceEncoder
from langvae.pipelines import LanguageTrainingPipeline
from langvae.trainers import CyclicalScheduleKLThresholdTrainerConfig
from pythae.models import VAEConfig

LATENT, MAX_LEN = 16, 10
TEXTS = [
    "animals require food",
    "Plants need sunlight, water and air.",
    "ice melts",
    "Zoë's magnets attract iron",
    "the moon orbits the earth , which orbits the sun , which is one of very many stars",
    "a mammal is a kind of animal",
]


def main(out, encoder_name, decoder_name, epochs, pooling=None):
    torch.manual_seed(0)
    out, preset = Path(out), None
    if pooling:
        preset = {"cls": "AutoModel", "pooling_method": pooling, "normalize": True}
    decoder = SentenceDecoder(decoder_name, LATENT, MAX_LEN)
    encoder = SentenceEncoder(encoder_name, LATENT, decoder.tokenizer, automodel_preset=preset)
    model = LangVAE(VAEConfig(latent_dim=LATENT), encoder, decoder)
    data = TokenizedDataSet(TEXTS, decoder.tokenizer, MAX_LEN)
    training = CyclicalScheduleKLThresholdTrainerConfig(
        output_dir=str(out / "training"),
        num_epochs=int(epochs),
        learning_rate=3e-3,
        per_device_train_batch_size=len(TEXTS),
        per_device_eval_batch_size=len(TEXTS),
        max_beta=0.1,
    )
    LanguageTrainingPipeline(training_config=training, model=model)(train_data=data, eval_data=data)
    [saved] = out.glob("training/*/final_model")
    shutil.move(saved, out / "saved")

    model = LangVAE.load_from_folder(str(out / "saved")).eval()
    # It runs a decoder in the type that it is stored in, and bfloat16's rounding changes words.
    model.float().decoder.decoder.float()
    model.decoder.pkv_dtype = torch.float32
    with torch.no_grad():
        posterior = model.encoder(data[:]["data"])
        z = torch.cat([posterior.embedding, torch.randn(6, LATENT), 10 * torch.randn(4, LATENT)])
        found = {
            "texts": TEXTS,
            "mean": posterior.embedding.tolist(),
            "log_variance": posterior.log_covariance.tolist(),
            "z": z.tolist(),
            "decoded": model.decode_sentences(z),
        }
    (out / "reference.json").write_text(json.dumps(found))


if __name__ == "__main__":
    main(*sys.argv[1:])
