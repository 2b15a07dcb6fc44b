/* The wire's integers behind a quantized packet's velocity. */
#pragma once

#include <stdint.h>

/* Of a finite velocity; saturates. */
int16_t tl_quant_velocity_steps(float velocity);
float tl_quant_velocity_of(int16_t steps);
