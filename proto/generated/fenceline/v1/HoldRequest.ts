// Original file: proto/fenceline/v1/lock_service.proto

import type { AcquireRequest as _fenceline_v1_AcquireRequest, AcquireRequest__Output as _fenceline_v1_AcquireRequest__Output } from '../../fenceline/v1/AcquireRequest.js';
import type { Long } from '@grpc/proto-loader';

export interface HoldRequest {
  'acquire'?: (_fenceline_v1_AcquireRequest | null);
  'maxHoldMs'?: (number);
  'graceMs'?: (number);
  'fencingToken'?: (number | string | Long);
}

export interface HoldRequest__Output {
  'acquire': (_fenceline_v1_AcquireRequest__Output | null);
  'maxHoldMs': (number);
  'graceMs': (number);
  'fencingToken': (number);
}
