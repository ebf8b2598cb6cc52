"""Hy-Transformer as a reader of the paper would write it: `nn.TransformerEncoder`, 15 tokens, dense labels."""

from collections import defaultdict

import torch
from torch import nn
from torch.nn import functional

LENGTH, DIM, HIDDEN, LAYERS, BATCH_SIZE = 15, 200, 512, 2, 512
PADDING = -1


class Transcription(nn.Module):
    def __init__(self, entities, relations):
        super().__init__()
        self.entities = nn.Parameter(nn.init.xavier_normal_(torch.empty(entities + 1, DIM)))  # the last is [MASK]
        self.relations = nn.Parameter(nn.init.xavier_normal_(torch.empty(2 * relations, DIM)))
        self.entity_norm, self.relation_norm, self.roles = nn.LayerNorm(DIM), nn.LayerNorm(DIM), nn.Embedding(5, DIM)
        layer = nn.TransformerEncoderLayer(DIM, 4, HIDDEN, dropout=0.1, batch_first=True)
        self.encoder, self.output = nn.TransformerEncoder(layer, LAYERS), nn.Linear(DIM, DIM)
        self.register_buffer("role_ids", torch.tensor([0, 1, 2] + [3, 4] * 6))

    def forward(self, tokens):
        entities = functional.dropout(self.entity_norm(self.entities), 0.3, self.training)
        x = entities.new_empty(len(tokens), LENGTH, DIM)
        x[:, 0::2] = functional.embedding(tokens[:, 0::2].clamp_min(0), entities)
        x[:, 1::2] = functional.embedding(tokens[:, 1::2].clamp_min(0), self.relation_norm(self.relations))
        x = self.encoder(x + self.roles(self.role_ids), src_key_padding_mask=tokens == PADDING)
        masked = 2 * (tokens[:, 0::2] == len(entities) - 1).int().argmax(1)
        return self.output(x[torch.arange(len(x)), masked]) @ entities[:-1].T


def examples(factory):
    """Each distinct query, padded, with all its answers. Qualifier values are masked in both readings."""
    answers, mask = defaultdict(list), factory.num_entities
    statements = factory.statements.cut(6)
    pairs, offsets = statements.qualifiers.tolist(), statements.offsets.tolist()
    for i, (head, relation, tail) in enumerate(statements.triples.tolist()):
        rest = [token for key, value in pairs[offsets[i] : offsets[i + 1]] for token in (2 * key, value)]
        for row in ([head, 2 * relation, tail, *rest], [tail, 2 * relation + 1, head, *rest]):
            for place in range(2, len(row), 2):
                answers[(*row[:place], mask, *row[place + 1 :], *[PADDING] * (LENGTH - len(row)))].append(row[place])
    return torch.tensor(list(answers)), list(answers.values())


class Trainer:
    def __init__(self, factory, device):
        self.tokens, self.answers = examples(factory)
        self.model, self.device = Transcription(factory.num_entities, factory.real_num_relations).to(device), device
        self.optimizer, self.entities = torch.optim.Adam(self.model.parameters(), lr=1e-4), factory.num_entities

    def step(self):
        rows = torch.randint(len(self.tokens), (BATCH_SIZE,)).tolist()
        labels = torch.full((BATCH_SIZE, self.entities), 1 / self.entities, device=self.device)
        places = [(i, answer) for i, row in enumerate(rows) for answer in self.answers[row]]
        labels[torch.tensor(places, device=self.device).unbind(1)] += 0.9
        loss = functional.binary_cross_entropy_with_logits(self.model(self.tokens[rows].to(self.device)), labels)
        self.optimizer.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(self.model.parameters(), 1.0)
        self.optimizer.step()
        return loss.item()

    @property
    def flops_per_query(self):
        """In matrix products, forward and backward."""
        return 6 * (LAYERS * LENGTH * (4 * DIM * DIM + 2 * DIM * HIDDEN) + DIM * DIM + DIM * self.entities)
