"""Our `langvae` and `optimus` recipes, written in PyTorch with transformers."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import AutoModel, DynamicCache
from transformers.pytorch_utils import Conv1D

LOG_VARIANCE_LIMIT = 20.0


class Autoencoder(nn.Module):
    """BERT, a Gaussian latent, and GPT-2 with the latent as key and value slots in each layer."""

    def __init__(self, recipe: Mapping[str, Any]) -> None:
        super().__init__()
        self.recipe, latent = recipe, recipe["latent"]
        self.encoder = AutoModel.from_pretrained(
            recipe["encoder"], add_pooling_layer=recipe["pooler"]
        )
        # The same function as GPT-2's own "gelu_new", in one kernel instead of eight.
        self.decoder = AutoModel.from_pretrained(
            recipe["decoder"], activation_function="gelu_pytorch_tanh"
        )
        for backbone in (self.encoder, self.decoder):
            backbone.eval().requires_grad_(not recipe["frozen"])  # ours have no dropout either
        sizes = self.decoder.config
        self.shape = (1 if recipe["tied"] else 2, sizes.n_head, recipe["slots"], -1)
        outputs = self.shape[0] * recipe["slots"] * sizes.n_embd
        self.mean = nn.Linear(self.encoder.config.hidden_size, latent, bias=False)
        self.log_variance = nn.Linear(self.encoder.config.hidden_size, latent, bias=False)
        self.memory = nn.ModuleList(
            nn.Linear(latent, outputs, bias=recipe["bias"]) for _ in range(sizes.n_layer)
        )

    def take_new_weights(self, ours: Mapping[str, Tensor]) -> None:
        layers = {"bottleneck/mean": self.mean, "bottleneck/log_variance": self.log_variance}
        layers |= {f"injections/memory/layers/{n}": x for n, x in enumerate(self.memory)}
        for name, layer in layers.items():
            bias = {} if layer.bias is None else {"bias": ours[f"{name}/bias"]}
            layer.load_state_dict({"weight": ours[f"{name}/kernel"].T, **bias})

    def halve_frozen_matrices(self) -> None:
        """Autocast would round them again in every product."""
        for module in self.modules():
            multiplied = isinstance(module, nn.Linear | Conv1D) or module is self.decoder.wte
            if multiplied and not module.weight.requires_grad:
                module.bfloat16()

    def pooled(self, ids: Tensor, mask: Tensor) -> Tensor:
        states = self.encoder(input_ids=ids, attention_mask=mask)
        if self.recipe["pooler"]:
            return states.pooler_output.float()
        return (states.last_hidden_state * mask[..., None]).sum(1) / mask.sum(1, keepdim=True)

    def posterior(self, pooled: Tensor) -> tuple[Tensor, Tensor]:
        with torch.autocast(pooled.device.type, enabled=False):
            log_variance = self.log_variance(pooled.float())
            return self.mean(pooled.float()), log_variance.clamp(
                -LOG_VARIANCE_LIMIT, LOG_VARIANCE_LIMIT
            )

    def cache(self, z: Tensor, dropout: float = 0.0) -> DynamicCache:
        cache = DynamicCache()
        for index, layer in enumerate(self.memory):
            slots = functional.dropout(layer(z), dropout).view(len(z), *self.shape).unbind(1)
            cache.update(slots[0], slots[-1], index)
        return cache

    def hidden(self, ids: Tensor, first: int | Tensor, cache: DynamicCache) -> Tensor:
        """Padding is on the right, where the causal mask already hides it."""
        positions = torch.arange(ids.shape[1], device=ids.device) + first
        return self.decoder(
            input_ids=ids,
            position_ids=positions[None] + self.recipe["first_position"],
            cache=cache,
        ).last_hidden_state

    def logits(self, hidden: Tensor) -> Tensor:
        return functional.linear(hidden, self.decoder.wte.weight)

    def loss(
        self, source: Tensor | tuple[Tensor, Tensor], ids: Tensor, real: Tensor, *, noisy: bool
    ) -> Tensor:
        """Under teacher forcing. Logits are made only at `real`, the places that hold a token."""
        recipe = self.recipe
        mean, log_variance = self.posterior(source if recipe["frozen"] else self.pooled(*source))
        z = mean + torch.randn_like(mean) * (log_variance / 2).exp() if noisy else mean
        inputs = functional.pad(ids[:, :-1], (1, 0), value=recipe["start"])
        hidden = self.hidden(inputs, 0, self.cache(z, recipe["dropout"] if noisy else 0.0))
        logits = self.logits(hidden.flatten(0, 1)[real])
        nll = functional.cross_entropy(logits, ids.flatten()[real], reduction="sum")
        kl = (mean**2 + log_variance.exp() - 1 - log_variance) / 2
        return (nll + recipe["beta"] * kl.clamp(min=recipe["threshold"]).sum()) / len(ids)

    def generate(self, z: Tensor, limits: Tensor) -> Tensor:
        """Greedy. A row leaves the batch as soon as it has reached its limit."""
        cache, rows = self.cache(z), torch.arange(len(z), device=z.device)
        tokens = torch.full_like(rows, self.recipe["start"])
        decoded = torch.full((len(z), int(limits.max())), -1, device=z.device)
        for index in range(decoded.shape[1]):
            if not (alive := limits[rows] > index).all():
                cache.batch_select_indices(alive)
                rows, tokens = rows[alive], tokens[alive]
            hidden = self.hidden(tokens[:, None], torch.tensor(index, device=z.device), cache)
            decoded[rows, index] = tokens = self.logits(hidden[:, 0]).argmax(-1)
        return decoded
