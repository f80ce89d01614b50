#include <numeric>
#include <vector>

namespace stats {
double total(const std::vector<double> &values) {
    return std::accumulate(values.begin(), values.end(), 0.0); /* accumulate */
}
} // namespace stats
