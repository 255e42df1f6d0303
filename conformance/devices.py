"""Where tensors are, and what CUDA refuses for that."""

import copy
import io
import pickle

import numpy
import torch
from torch import nn
from torch.nn import functional
from torch.utils.checkpoint import checkpoint
from torch.utils.data import DataLoader, TensorDataset

from conformance.expected import MIXED, NOT_NUMPY, expect


def gpu(*shape):
    return torch.rand(shape, device="cuda")


def where(*tensors):
    return " ".join(str(tensor.device) for tensor in tensors)


@expect(MIXED)
def batch_left_on_the_host():
    nn.Linear(4, 2).cuda()(next(iter(DataLoader(torch.ones(8, 4), 4))))


@expect(MIXED)
def batch_of_a_worker_left_on_the_host():
    nn.Linear(4, 2).cuda()(next(iter(DataLoader(torch.ones(8, 4), 4, num_workers=1))))


@expect(MIXED)
def padded_batch_left_on_the_host():
    nn.Embedding(4, 2).cuda()(nn.utils.rnn.pad_sequence([torch.tensor([1, 2]), torch.tensor([1])]))


@expect("RuntimeError: Input and hidden tensors are not at the same device")
def hidden_state_left_on_the_host():
    nn.LSTM(2, 2).cuda()(gpu(3, 1, 2), (torch.zeros(1, 1, 2), torch.zeros(1, 1, 2)))


@expect(MIXED)
def attention_mask_left_on_the_host():
    functional.scaled_dot_product_attention(*[gpu(1, 1, 8, 8)] * 3, torch.ones(8, 8).bool())


@expect("RuntimeError")
def gpu_number_filled_into_the_host():
    torch.ones(2).masked_fill(torch.ones(2) > 0, gpu(2).sum())


@expect(MIXED)
def model_left_on_the_host():
    nn.Linear(4, 2)(gpu(2, 4))


@expect(MIXED)
def ids_left_on_the_host():
    nn.Embedding(4, 2).to("cuda")(torch.tensor([1, 2]))


@expect("RuntimeError: Input type (torch.FloatTensor) and weight type (torch.cuda.FloatTensor)")
def picture_left_on_the_host():
    nn.Conv2d(1, 1, 2).to(0)(torch.from_numpy(numpy.ones((1, 1, 4, 4), "float32")))


@expect(MIXED)
def move_without_assignment():
    x = torch.ones(2)
    x.to("cuda")
    x + gpu(2)


@expect(MIXED)
def class_weights_left_on_the_host():
    nn.CrossEntropyLoss(weight=torch.ones(2))(gpu(3, 2), torch.tensor([0, 1, 0]).cuda())


@expect(MIXED)
def layers_in_a_plain_list():
    model = nn.Module()
    model.layers = [nn.Linear(2, 2)]
    model.cuda().layers[0](gpu(1, 2))


@expect(MIXED)
def cast_by_the_hosts_type():
    functional.nll_loss(gpu(2, 2), gpu(2).type(torch.LongTensor))


@expect(MIXED)
def joining_to_an_empty_host_tensor():
    torch.cat([torch.tensor([]), gpu(2)])


@expect(MIXED)
def summing_into_a_host_number():
    total = torch.tensor(0.0)
    total += gpu(2).sum()


@expect(MIXED)
def mixing_under_inference_mode():
    with torch.inference_mode():
        nn.Linear(2, 2).cuda()(torch.ones(1, 2))


@expect("RuntimeError: indices should be either on cpu or on the same device")
def host_tensor_with_gpu_indices():
    torch.ones(4)[gpu(4) > 0.5]


@expect("cuda:0 cuda:0 cuda:0 cuda:0")
def host_numbers_and_indices():
    x = gpu(4)
    x[torch.tensor([0, 1])] = 2.0
    x[:2] = torch.zeros(2)
    return where(x * torch.tensor(2.0), x[torch.tensor([1])], x[[0, 1]], torch.where(x > 0, x, 0.0))


@expect("cpu cpu")
def gpu_numbers_into_the_host():
    x, number = torch.ones(4), gpu(2).sum()
    x[0] = number
    return where(x.copy_(gpu(4)), torch.tensor([number, number]))


@expect("cuda:0 cuda:0 cuda:0 cuda:0 cuda:0 cpu")
def made_after_another_tensor():
    x, host = gpu(2), torch.ones(2)
    made = torch.zeros_like(x), x.new_ones(1), torch.arange(2, device=x.device), host.to(x), host.type_as(x)
    return where(*made, x.to(host.device))


@expect("(True, False, 0, 'torch.cuda.FloatTensor', False, -1, True)")
def asking_where_a_tensor_is():
    x, host = gpu(2)[:1], gpu(2).cpu()
    return x.is_cuda, x.is_cpu, x.get_device(), x.type(), host.is_cuda, host.get_device(), x.cuda() is x


@expect("cuda:0 cuda:0 cpu cpu cuda:0")
def copies_and_files():
    def reloaded(tensor, **options):
        torch.save(tensor, file := io.BytesIO())
        return torch.load(io.BytesIO(file.getvalue()), **options)

    x = gpu(2)
    copies = copy.deepcopy(x), reloaded(x), reloaded(x, map_location="cpu"), pickle.loads(pickle.dumps(x.cpu()))
    return where(*copies, reloaded(x.cpu(), map_location="cuda"))


@expect("cuda:0 cuda:0 cuda:0 cuda:0")
def casts_stay_on_the_gpu():
    x = gpu(2)
    return where(x.to(float), x.half(), x.type(torch.long), x.type(torch.cuda.LongTensor))


@expect("cuda:0 cuda:0 cpu")
def default_device():
    with torch.device("cuda"):
        made = torch.ones(1), nn.Linear(1, 1).weight, torch.from_numpy(numpy.ones(1))
    return where(*made)


@expect(NOT_NUMPY)
def numpy_of_an_output():
    nn.Linear(2, 2).cuda()(gpu(1, 2)).detach().argmax(-1).numpy()


@expect(NOT_NUMPY)
def numpy_of_a_list_of_losses():
    numpy.mean([gpu(2).sum(), gpu(2).sum()])


@expect(NOT_NUMPY)
def numpy_of_a_gradient():
    model = nn.Linear(2, 2).cuda()
    model(gpu(1, 2)).sum().backward()
    model.weight.grad.numpy()


@expect("(2, 2, 2)")
def leaving_the_gpu_rightly():
    x = gpu(2)
    return len(x.to("cpu").numpy()), len(x.numpy(force=True)), len(x.tolist())


@expect("ValueError: can't optimize a non-leaf Tensor")
def parameter_moved_after_it_was_made():
    torch.optim.SGD([nn.Parameter(torch.ones(2)).cuda()], 0.1)


@expect("RuntimeError")
def optimizer_state_left_on_the_host():
    model = nn.Linear(2, 2)
    optimizer = torch.optim.AdamW(model.parameters())
    for device in "cpu", "cuda":
        model.to(device)(torch.ones(1, 2, device=device)).sum().backward()
        optimizer.step()


@expect("cuda:0 cuda:0 cuda:0")
def optimizers_and_clipping():
    def step(**options):
        model = nn.Linear(2, 2).cuda()
        optimizer = torch.optim.AdamW(model.parameters(), **options)
        checkpoint(lambda x: model(x) + torch.ones(2, device=x.device), gpu(1, 2), use_reentrant=False).sum().backward()
        norm = nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        optimizer.load_state_dict(optimizer.state_dict())
        optimizer.step()
        return norm

    return where(step(), step(foreach=True), step(fused=True))


@expect("cuda:0 cpu cuda:0")
def lengths_on_the_host():
    packed = nn.utils.rnn.pack_padded_sequence(gpu(3, 2, 4), torch.tensor([3, 2]))
    outputs, lengths = nn.utils.rnn.pad_packed_sequence(nn.LSTM(4, 4).cuda()(packed)[0])
    loss = functional.ctc_loss(outputs.log_softmax(-1), torch.ones(2, 1).long(), lengths, torch.tensor([1, 1]))
    return where(outputs, packed.batch_sizes, loss)


@expect("RuntimeError: 'lengths' argument should be a 1D CPU int64 tensor")
def lengths_on_the_gpu():
    nn.utils.rnn.pack_padded_sequence(gpu(3, 2, 4), torch.tensor([3, 2]).cuda())


@expect("cuda:0")
def lazy_layer_moved_before_its_first_call():
    return where(nn.LazyLinear(2).cuda()(gpu(1, 3)))


@expect("cuda:0")
def data_parallel_moves_its_inputs():
    return where(nn.DataParallel(nn.Linear(2, 2), [0])(torch.ones(2, 2)))


@expect("RuntimeError: Expected a 'cuda' device type for generator but found 'cpu'")
def generator_on_the_host():
    torch.randn(2, device="cuda", generator=torch.Generator())


@expect("RuntimeError: Expected a 'cuda' device type for generator but found 'cpu'")
def shuffling_under_a_default_device():
    with torch.device("cuda"):
        list(DataLoader(range(4), shuffle=True))


@expect("RuntimeError: cannot pin 'torch.cuda.FloatTensor'")
def pinning_a_batch_on_the_gpu():
    list(DataLoader(TensorDataset(gpu(4, 2)), 2, pin_memory=True))


@expect("RuntimeError: Cannot re-initialize CUDA in forked subprocess")
def gpu_in_a_forked_worker():
    gpu(1)
    list(DataLoader([0], num_workers=1, multiprocessing_context="fork", collate_fn=lambda _: torch.ones(1).cuda()))


@expect("AssertionError: Invalid device id")
def properties_of_a_second_gpu():
    torch.cuda.get_device_properties(1)


@expect("RuntimeError: CUDA error: invalid device ordinal")
def move_to_a_second_gpu():
    torch.ones(1).to("cuda:1")
