// Original file: proto/fenceline/v1/lock_service.proto

import type { Long } from '@grpc/proto-loader';

export interface ForceReleaseResponse {
  'released'?: (boolean);
  'remainingMs'?: (number);
  'longRemainingMs'?: (number | string | Long);
}

export interface ForceReleaseResponse__Output {
  'released': (boolean);
  'remainingMs': (number);
  'longRemainingMs': (number);
}
