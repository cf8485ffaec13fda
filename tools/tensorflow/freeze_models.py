"""Usage: freeze_models.py FOLDER [NAME...]

Freezes models of several kinds with TensorFlow 2.19 and Keras 3. For each it writes NAME.pb, its feeds as
NAME.inputs.safetensors, and TensorFlow's `output`, `loss` and `gradients/x` as NAME.expected.safetensors.
By default it writes the small ones, which are in test/data/frozen. The others are `mobilenet_v2`, `resnet50`, and
`fashion_cnn`, which is trained for examples/fine_tune.cpp.
"""

import gzip
import sys
from collections.abc import Callable
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from keras import layers
from tensor_files import write_safetensors
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

Feeds = dict[str, np.ndarray]
Model = tuple[Callable[..., tf.Tensor], Feeds]
RANDOM = np.random.default_rng(1)


def floats(*shape: int) -> np.ndarray:
    return RANDOM.standard_normal(shape).astype(np.float32)


def from_keras(model: keras.Model) -> Model:
    # Fresh biases and moving averages are zeros and ones, which would hide mistakes.
    for weight in model.weights:
        if len(weight.shape) == 1 and "float" in str(weight.dtype):
            weight.assign(weight + 0.2 * np.abs(floats(*weight.shape)))
    return (lambda x: model(x, training=False)), {"x": floats(2, *model.input_shape[1:])}


def stack(shape: tuple[int, ...], *parts: layers.Layer) -> Model:
    return from_keras(keras.Sequential([keras.Input(shape), *parts]))


def residual() -> Model:
    x = keras.Input((9, 9, 3))
    y = layers.MaxPooling2D(3, 2, "same")(layers.Conv2D(4, 3, activation="relu")(layers.ZeroPadding2D()(x)))
    z = layers.ReLU()(layers.BatchNormalization()(layers.Conv2D(6, 3, 2, "same")(y)))
    z = layers.BatchNormalization()(layers.Conv2D(6, 3, padding="same")(z))
    y = layers.ReLU()(layers.Add()([z, layers.Conv2D(6, 1, 2)(y)]))
    return from_keras(keras.Model(x, layers.Dense(5, "softmax")(layers.GlobalAveragePooling2D()(y))))


def mobile_block() -> Model:
    x = keras.Input((8, 8, 4))
    y = layers.ReLU(6)(layers.BatchNormalization()(layers.Conv2D(8, 1, use_bias=False)(x)))
    y = layers.Activation("hard_swish")(layers.DepthwiseConv2D(3, 2)(layers.ZeroPadding2D(((0, 1), (0, 1)))(y)))
    gate = layers.Conv2D(8, 1, activation="hard_sigmoid")(layers.GlobalAveragePooling2D(keepdims=True)(y))
    y = layers.SeparableConv2D(4, 3, padding="same", depth_multiplier=2, activation="swish")(y * gate)
    return from_keras(keras.Model(x, layers.Flatten()(layers.Dropout(0.5)(layers.AveragePooling2D(2)(y)))))


def transformer() -> Model:
    x = keras.Input((5, 8))
    y = layers.LayerNormalization()(x)
    y = x + layers.MultiHeadAttention(2, 4)(y, y, use_causal_mask=True)
    return from_keras(keras.Model(x, y + layers.Dense(8)(layers.Dense(16, "gelu")(layers.LayerNormalization()(y)))))


def dilated() -> Model:
    return stack(
        (11, 10, 2),
        layers.Conv2D(3, 3, dilation_rate=2, padding="same", activation="elu"),
        layers.DepthwiseConv2D(2, dilation_rate=(2, 3)),
        layers.Reshape((-1, 3)),
        layers.Conv1D(4, 3, dilation_rate=4, padding="causal", activation="tanh"),
        layers.MaxPooling1D(3),
    )


def upsampling() -> Model:
    return stack(
        (4, 4, 4),
        layers.Conv2DTranspose(4, 3, 2, "same"),
        layers.GroupNormalization(2),
        layers.PReLU(),
        layers.UpSampling2D(),
        layers.Cropping2D(5),
        layers.LeakyReLU(),
        layers.GlobalMaxPooling2D(),
    )


def volumes() -> Model:
    """The backward ops are part of the function, so that the file has them too."""
    raw = tf.raw_ops
    filters = floats(3, 2, 2, 2, 3)

    def function(x: tf.Tensor) -> tf.Tensor:
        steps = {"strides": [1, 2, 1, 2, 1], "padding": "SAME"}
        pool = {"ksize": [1, 2, 3, 2, 1], **steps}
        y = tf.tanh(tf.nn.conv3d(x, filters, **steps))
        largest, mean = tf.nn.max_pool3d(x, **pool), tf.nn.avg_pool3d(x, **pool)
        image = x[:, 0]
        window = {"ksize": [1, 2, 2, 1], "strides": [1, 1, 2, 1], "padding": "VALID"}
        top = raw.MaxPoolV2(input=image, **window)
        parts = [
            tf.nn.conv3d_transpose(y, filters, tf.shape(x), **steps),
            raw.Conv3DBackpropFilterV2(input=x, filter_sizes=filters.shape, out_backprop=y, **steps),
            raw.AvgPool3DGrad(orig_input_shape=tf.shape(x), grad=largest, **pool),
            raw.MaxPool3DGrad(orig_input=x, orig_output=largest, grad=mean, **pool),
            raw.MaxPool3DGradGrad(orig_input=x, orig_output=largest, grad=tf.sin(x), **pool),
            raw.MaxPoolGradV2(orig_input=image, orig_output=top, grad=top, **window),
            # TensorFlow cannot differentiate this one.
            tf.stop_gradient(raw.MaxPoolGradGradV2(orig_input=image, orig_output=top, grad=tf.sin(image), **window)),
        ]
        return tf.concat([tf.reshape(part, [-1]) for part in parts], 0)

    return function, {"x": floats(2, 5, 4, 3, 2)}


def image_ops() -> Model:
    """Each op that resizes, mirrors, rearranges or scatters, and the ops of their gradients."""
    raw = tf.raw_ops
    coordinates: list[dict[str, bool]] = [{}, {"align_corners": True}, {"half_pixel_centers": True}]
    updates = floats(3, 6, 4)

    def function(x: tf.Tensor) -> tf.Tensor:
        fixed = tf.stop_gradient(x)  # TensorFlow cannot differentiate the ops of all gradients.
        parts = []
        for flags in coordinates:
            for size in ([7, 9], [3, 1]):
                for resize in (raw.ResizeNearestNeighbor, raw.ResizeBilinear, raw.ResizeBicubic):
                    parts.append(resize(images=x, size=size, **flags))
            parts.append(raw.ResizeNearestNeighborGrad(grads=fixed, size=[3, 4], **flags))
            for gradient in (raw.ResizeBilinearGrad, raw.ResizeBicubicGrad):
                parts.append(gradient(grads=fixed, original_image=fixed[:, :3, :4], **flags))
        for mode in ("REFLECT", "SYMMETRIC"):
            parts.append(tf.pad(x, [[0, 0], [2, 1], [0, 3], [1, 0]], mode))
            parts.append(raw.MirrorPadGrad(input=x, paddings=[[0, 0], [1, 0], [1, 2], [0, 0]], mode=mode))
        parts += [tf.nn.depth_to_space(x, 2), tf.nn.space_to_depth(x, 2)]
        for scatter in (tf.tensor_scatter_nd_add, tf.tensor_scatter_nd_max, tf.tensor_scatter_nd_min):
            parts.append(scatter(x, [[0, 1], [1, 3], [0, 1]], updates))
        return tf.concat([tf.reshape(part, [-1]) for part in parts], 0)

    return function, {"x": floats(2, 4, 6, 4)}


def masked_text() -> Model:
    embedding = layers.Embedding(9, 4, mask_zero=True)
    encoder = layers.Bidirectional(layers.GRU(3, unroll=True))

    def function(x: tf.Tensor, ids: tf.Tensor) -> tf.Tensor:
        return encoder(embedding(ids) + x, mask=embedding.compute_mask(ids))

    return function, {"x": floats(2, 4, 4), "ids": np.array([[3, 1, 0, 0], [8, 2, 2, 5]], np.int32)}


def sparse_lookup() -> Model:
    def function(x: tf.Tensor, places: tf.Tensor, ids: tf.Tensor) -> tf.Tensor:
        bags = tf.SparseTensor(places, ids, [5, 3])
        weights = bags.with_values(tf.cast(ids, tf.float32) + 1)
        plain = tf.nn.safe_embedding_lookup_sparse(x, bags, combiner="sqrtn")
        return plain + tf.nn.safe_embedding_lookup_sparse(x, bags, weights, default_id=1)

    places = np.array([[0, 0], [0, 2], [1, 0], [3, 0], [3, 1], [3, 2]])
    return function, {"x": floats(7, 3), "places": places, "ids": np.array([6, 2, -1, 2, 2, 0])}


def loop() -> Model:
    dense = layers.Dense(4, "tanh")
    dense.build((None, 4))

    def function(x: tf.Tensor) -> tf.Tensor:
        def step(y: tf.Tensor) -> list[tf.Tensor]:
            return [tf.cond(tf.reduce_max(y) > 3, lambda: 1.5 * y, lambda: 1.3 * y + dense(y))]

        return tf.while_loop(lambda y: tf.norm(y) < 20, step, [x])[0]

    return function, {"x": floats(2, 4)}


def fashion_cnn() -> Model:
    folder = Path("/usr/share/datasets/fashion-mnist")
    images = np.frombuffer(gzip.decompress((folder / "train-images-idx3-ubyte.gz").read_bytes())[16:], np.uint8)
    labels = np.frombuffer(gzip.decompress((folder / "train-labels-idx1-ubyte.gz").read_bytes())[8:], np.uint8)
    convolutions = [layers.Conv2D(8, 5, 2, activation="relu"), layers.Conv2D(16, 3, 2, activation="relu")]
    model = keras.Sequential([keras.Input((28, 28, 1)), *convolutions, layers.Flatten(), layers.Dense(10)])
    model.compile(keras.optimizers.Adam(3e-3), keras.losses.SparseCategoricalCrossentropy(from_logits=True))
    model.fit(images.reshape(-1, 28, 28, 1).astype(np.float32) / 255, labels, 128, epochs=3, verbose=0)
    return (lambda x: model(x)), {"x": floats(2, 28, 28, 1)}


SMALL: dict[str, Callable[[], Model]] = {
    "residual": residual,
    "mobile_block": mobile_block,
    "lstm": lambda: stack((4, 3), layers.LSTM(5, return_sequences=True, unroll=True), layers.Dense(2)),
    "gru": lambda: stack((4, 3), layers.GRU(5, unroll=True), layers.Dense(2)),
    "lstm_loop": lambda: stack((6, 3), layers.LSTM(5, return_sequences=True), layers.Dense(2)),
    "gru_loop": lambda: stack((6, 3), layers.Bidirectional(layers.GRU(4))),
    "transformer": transformer,
    "dilated": dilated,
    "upsampling": upsampling,
    "volumes": volumes,
    "image_ops": image_ops,
    "masked_text": masked_text,
    "sparse_lookup": sparse_lookup,
    "loop": loop,
}
OTHERS: dict[str, Callable[[], Model]] = {
    "fashion_cnn": fashion_cnn,
    "mobilenet_v2": lambda: from_keras(keras.applications.MobileNetV2((64, 64, 3), weights=None, classes=10)),
    "resnet50": lambda: from_keras(keras.applications.ResNet50(False, None, input_shape=(64, 64, 3))),
}


def freeze(model: Model, stem: Path) -> None:
    function, feeds = model
    tensors = {name: tf.constant(value) for name, value in feeds.items()}
    with tf.GradientTape() as tape:
        tape.watch(tensors["x"])
        output = function(**tensors)
        loss = tf.reduce_sum(output * output)
    expected = {"output": output, "loss": loss, "gradients/x": tf.convert_to_tensor(tape.gradient(loss, tensors["x"]))}

    def named(*inputs: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        result = function(*inputs)
        return tf.identity(result, "output"), tf.reduce_sum(result * result, name="loss")

    specs = [tf.TensorSpec((None, *value.shape[1:]), value.dtype, name) for name, value in feeds.items()]
    concrete = tf.function(named).get_concrete_function(*specs)
    frozen = convert_variables_to_constants_v2(concrete, lower_control_flow=False)
    stem.with_suffix(".pb").write_bytes(frozen.graph.as_graph_def().SerializeToString())
    write_safetensors(stem.with_suffix(".inputs.safetensors"), feeds)
    write_safetensors(stem.with_suffix(".expected.safetensors"), {k: v.numpy() for k, v in expected.items()})


def version1(stem: Path) -> None:
    """Not frozen: a graph with both kinds of variable, an optimizer and a saver, whose ops the fetches do not need."""
    v1 = tf.compat.v1
    feeds = {"x": floats(3, 4)}
    with tf.Graph().as_default() as graph, v1.Session() as session:
        x = v1.placeholder(tf.float32, name="x")
        w = v1.Variable(floats(4, 5), name="w", use_resource=False)
        table = v1.Variable(floats(6, 5), name="table", use_resource=True)
        scale = v1.placeholder_with_default(2.0, [], "scale")
        output = tf.tanh(scale * tf.matmul(x, w) + tf.gather(table, [5, 0, 5]), "output")
        loss = tf.reduce_sum(output * output, [0, 1], name="loss")
        with tf.name_scope("train"):
            v1.train.AdamOptimizer().minimize(loss)
            gradient = tf.gradients(loss, x)[0]
        v1.train.Saver()
        session.run(v1.global_variables_initializer())
        expected = session.run({"output": output, "loss": loss, "gradients/x": gradient}, {x: feeds["x"]})
    stem.with_suffix(".pb").write_bytes(graph.as_graph_def().SerializeToString())
    write_safetensors(stem.with_suffix(".inputs.safetensors"), feeds)
    write_safetensors(stem.with_suffix(".expected.safetensors"), expected)


def main() -> None:
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    keras.utils.set_random_seed(1)
    for name in sys.argv[2:] or [*SMALL, "version1"]:
        if name == "version1":
            version1(folder / name)
        else:
            freeze((SMALL | OTHERS)[name](), folder / name)


if __name__ == "__main__":
    main()
