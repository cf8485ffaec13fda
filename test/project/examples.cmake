# Runs examples, and checks their exit status and the figures that they print.

# Further arguments are the program that starts it.
function(symgrad_check_example name expected)
  if(TARGET example_${name})
    add_test(NAME example.${name} COMMAND ${expect_output} "${expected}" ${ARGN} $<TARGET_FILE:example_${name}>)
  endif()
endfunction()

symgrad_check_example(wordnet "test accuracy: 0[.](7[2-9]|[89]).*embeddings/Adagrad")
symgrad_check_example(fashion_mnist "test accuracy: 0[.](8[7-9]|9)")
symgrad_check_example(gradients "y'' = 8[.]15485.*rows .7, 500000. get ..1[.]5, 1[.]5., .0[.]5, 0[.]5..")
symgrad_check_example(resume "resuming from.*step 1000  loss 0[.][012].*250/300.*differ between the two: 0\\n")
symgrad_check_example(least_squares
  "Norris: [a-z ]+ 1[0-9][.].*Longley: [a-z ]+ (9|1[0-9])[.].*Filip: [a-z ]+ ([6-9]|1[0-9])[.]")
symgrad_check_example(ode_fit
  "fitted rates: 1[.](49|5[01]) (0[.]99|1[.]0[01]) (2[.]9[89]|3[.]0[0-2]) (0[.]99|1[.]0[01])")
# Given the spread, the model is Gaussian. A quadrature over it gives these means and deviations: 4.40 and 3.32 for the
# mean, 3.60 and 3.22 for the spread, 6.21 and 5.59 for school 1, and 3.61 and 4.66 for school 5.
symgrad_check_example(hmc "mean +4[.][34][0-9] +3[.][23][0-9] +1[.]00
spread +3[.][56][0-9] +3[.][123][0-9] +1[.]00
school 1 +6[.][123][0-9] +5[.][456][0-9] +1[.]00
school 5 +3[.][567][0-9] +4[.][567][0-9] +1[.]00")
symgrad_check_example(bundle_adjustment
  "24000 by 9168, with 184000 entries from 8 passes.*off by 0[.][34][0-9]* pixels, and by 0[.]00[0-9]* from.*converged")
# Each estimate is within three standard errors of the truth, and the noise is 0.2.
symgrad_check_example(physical_fit "plate +(1[.]99[2-9]|2[.]00[0-7])[0-9] [+]- 0[.]002[6-8] .*
plate to case +1[.](19[7-9]|20[0-2])[0-9] [+]- 0[.]0011 .*
case to room +0[.](49[7-9]|50[0-2])[0-9] [+]- 0[.]0011 .*
vent +1[.](48[5-9]|49[0-9]|50[0-9]|51[0-4])[0-9] [+]- 0[.]005[0-2] .*noise 0[.](19|20)")
symgrad_check_example(repair_run "[(]v[)][^\\n]*e[+]11.*of 20 rows.*as it was: 0[.]0[1-9].*repaired: +0[.]0000")
symgrad_check_example(burgers "exact solution: 0[.]0[0-2]")
symgrad_check_example(custom_op "agree with.*W.1. = 0[.]56714329, W'.1. = 0[.]36189626.*custom_op.cpp:[0-9]+: LambertW")
symgrad_check_example(wordnet_mpi "2 ranks.*test accuracy: 0[.](7[2-9]|[89])" ${mpirun} 2)

option(SYMGRAD_SLOW_TESTS "Also test the examples that train for a minute or so" OFF)
if(SYMGRAD_SLOW_TESTS)
  symgrad_check_example(fashion_cnn "test accuracy: 0[.]9")
  symgrad_check_example(transformer "test loss: (1|2[.][0-4]).*bfloat16.*tuning, (1|2[.][0-4])[0-9.]* after.* the ")
endif()
symgrad_check_example(diverge "step [0-9]+ fails.*diverge.cpp:[0-9]+: Log .*gives -inf.*fused op: loss 0[.]00")
symgrad_check_example(fine_tune "negatives: 0[.][0-3].*after fine-tuning: 0[.](7[5-9]|[89])")
symgrad_check_example(fine_tune_onnx "pictures: 0[.][89][0-9]*, upside down: 0[.][0-4].*onnx, upside down: 0[.][89]")
# More than two versions means that some answers came during the tuning.
symgrad_check_example(serve_while_tuning
  "step   0: accuracy 0[.][0-3].*step 400: accuracy 0[.][89].*versions served: ([3-9]|[1-9][0-9])")
