// Bundle adjustment: finds where cameras stood and where the points that they saw are, from the pictures alone.
// The model is an ordinary template with Eigen's types. symgrad traces it once, and differentiates it for all
// sightings.
//
//   ./run example bundle_adjustment
#include <Eigen/SparseCholesky>
#include <cmath>
#include <random>
#include <symgrad/eigen.hpp>
#include <symgrad/symgrad.hpp>

namespace sg = symgrad;

namespace {

// A camera is a rotation and then a shift, of three numbers each.
constexpr int camera_size = 6;
constexpr int cameras = 30;
constexpr int points = 3000;
constexpr int views_of_a_point = 4;
constexpr double pixel_noise = 0.5;

// Moving, turning or scaling the whole scene would change no picture, so the first cameras are held fixed.
constexpr int surveyed_cameras = 2;
constexpr int surveyed_numbers = surveyed_cameras * camera_size;

// Step 1: the model, which knows nothing of symgrad. With T = double it makes the data below.
// The rotation is a Gibbs vector: its axis, times the tangent of half its angle.
template <class T>
Eigen::Vector2<T> project(const T* camera, const T* point) {
  constexpr double focal_length = 800;
  const Eigen::Map<const Eigen::Vector3<T>> turn(camera);
  const Eigen::Map<const Eigen::Vector3<T>> shift(camera + 3);
  const Eigen::Map<const Eigen::Vector3<T>> p(point);
  const Eigen::Vector3<T> seen = p + T(2) / (T(1) + turn.squaredNorm()) * turn.cross(p + turn.cross(p)) + shift;
  return T(focal_length) / seen.z() * seen.template head<2>();
}

struct Scene {
  std::vector<double> truth;  // All cameras, and then all points.
  // For each sighting: which camera saw which point, and at which two coordinates of its picture.
  std::vector<int> camera_numbers, point_numbers;
  std::vector<double> pixels;
};

// Cameras on an arc look at a cloud of points, each of which a few of them see.
Scene make_scene(std::mt19937& random) {
  std::uniform_real_distribution<double> within(-1, 1);
  std::normal_distribution<double> noise(0, pixel_noise);
  Scene scene;
  for (int i = 0; i < cameras; ++i) {
    const double side = i % 2 == 0 ? 1 : -1;
    const double turn = side * 0.5 * (cameras - i) / cameras;
    scene.truth.insert(scene.truth.end(), {0.2 * within(random), turn, 0, within(random), within(random), 8});
  }
  for (int i = 0; i < 3 * points; ++i) scene.truth.push_back(2 * within(random));
  for (int point = 0; point < points; ++point) {
    for (int view = 0; view < views_of_a_point; ++view) {
      const int camera = (point + 7 * view) % cameras;
      const Eigen::Vector2d pixel =
          project(&scene.truth[camera_size * camera], &scene.truth[camera_size * cameras + 3 * point]);
      scene.camera_numbers.push_back(camera);
      scene.point_numbers.push_back(point);
      scene.pixels.insert(scene.pixels.end(), {pixel.x() + noise(random), pixel.y() + noise(random)});
    }
  }
  return scene;
}

// Step 2: how far each sighting is from where the model puts it, as a value of the graph.
sg::Output pixel_errors(const Scene& scene, const sg::Output& unknowns) {
  const sg::Graph graph = unknowns.graph();
  const std::vector<double> surveyed(scene.truth.begin(), scene.truth.begin() + surveyed_numbers);
  const sg::Outputs parts =
      sg::split_sizes(sg::concat({surveyed, unknowns}, 0), {camera_size * cameras, 3 * points}, 0);
  const sg::Output camera_rows = sg::gather(sg::reshape(parts[0], {cameras, camera_size}), scene.camera_numbers);
  const sg::Output point_rows = sg::gather(sg::reshape(parts[1], {points, 3}), scene.point_numbers);

  // With T = sg::Real, the template adds its arithmetic to the graph. vmap calls this once, and applies it to all rows.
  const auto one_sighting = [&](const sg::Outputs& row) {
    const Eigen::Vector2<sg::Real> pixel = project(sg::to_reals(row[0]).data(), sg::to_reals(row[1]).data());
    return sg::Outputs{sg::from_reals(graph, {pixel.x(), pixel.y()})};
  };
  return sg::reshape(sg::vmap(one_sighting, {camera_rows, point_rows})[0], {-1}) - scene.pixels;
}

double root_mean_square(const Eigen::VectorXd& x) { return x.norm() / std::sqrt(x.size()); }

}  // namespace

int main() {
  std::mt19937 random(1);
  const Scene scene = make_scene(random);
  const Eigen::Map<const Eigen::VectorXd> truth(&scene.truth[surveyed_numbers],
                                                std::ssize(scene.truth) - surveyed_numbers);

  sg::Graph graph;
  const sg::Output unknowns = graph.placeholder<double>("unknowns", {truth.size()});
  const sg::Output errors = pixel_errors(scene, unknowns);

  // Step 3: the Jacobian. The indices of the gathers are constants, so the graph shows that an error depends on one
  // camera and one point. One pass then gives the columns of one coordinate for all cameras, or for all points.
  const sg::SparseMatrix jacobian = sg::sparse_jacobian(errors, unknowns);
  fmt::print("a Jacobian of {} by {}, with {} entries from {} passes\n", jacobian.row_count, jacobian.column_count,
             jacobian.rows.size(), jacobian.passes);
  sg::Callable linearize = sg::Session(graph).prepare({unknowns}, {errors, jacobian.values});

  // Step 4: Gauss-Newton from a rough guess. Each step solves JᵀJ step = -Jᵀ errors.
  std::normal_distribution<double> roughness(0, 0.05);
  Eigen::VectorXd guess = truth;
  for (double& number : guess) number += roughness(random);
  Eigen::SimplicialLDLT<Eigen::SparseMatrix<double>> cholesky;
  for (int iteration = 0; iteration < 20; ++iteration) {
    const auto& results = linearize(sg::Tensor::borrow(guess.data(), {guess.size()}));
    const Eigen::Map<const Eigen::VectorXd> residuals(results[0].values<double>().data(), jacobian.row_count);
    const Eigen::SparseMatrix<double> j = sg::to_eigen(jacobian, results[1]);
    fmt::print("iteration {}: off by {:.3f} pixels, and by {:.4f} from the truth\n", iteration,
               root_mean_square(residuals), root_mean_square(guess - truth));

    const Eigen::SparseMatrix<double> normal = j.transpose() * j;
    if (iteration == 0) cholesky.analyzePattern(normal);  // The pattern is the same in every run.
    cholesky.factorize(normal);
    if (cholesky.info() != Eigen::Success) break;
    const Eigen::VectorXd step = cholesky.solve(-(j.transpose() * residuals));
    guess += step;
    if (root_mean_square(step) < 1e-6) {
      fmt::print("converged, on pictures with a noise of {} pixels\n", pixel_noise);
      return 0;
    }
  }
  fmt::print(stderr, "Gauss-Newton has not converged\n");
  return 1;
}
