define amdgpu_kernel void @input_concatenate_fusion(ptr noalias nofree readonly align 16 captures(none) dereferenceable(192) %0, ptr noalias nofree readonly align 16 captures(none) dereferenceable(192) %1, ptr noalias nofree readonly align 16 captures(none) dereferenceable(192) %2, ptr noalias nofree writeonly align 256 captures(none) dereferenceable(384) %3) local_unnamed_addr #0 {
  %input_concatenate_fusion.kernarg.segment = call nonnull align 16 dereferenceable(32) ptr addrspace(4) @llvm.amdgcn.kernarg.segment.ptr()
  %.kernarg.offset25 = bitcast ptr addrspace(4) %input_concatenate_fusion.kernarg.segment to ptr addrspace(4), !amdgpu.uniform !2
  %5 = load <4 x i64>, ptr addrspace(4) %.kernarg.offset25, align 16, !invariant.load !2
  %.load26 = extractelement <4 x i64> %5, i64 0
  %6 = inttoptr i64 %.load26 to ptr
  %.load2429 = extractelement <4 x i64> %5, i64 3
  %7 = inttoptr i64 %.load2429 to ptr
  %8 = addrspacecast ptr %7 to ptr addrspace(1)
  %9 = addrspacecast ptr %6 to ptr addrspace(1)
  %10 = tail call i32 @llvm.amdgcn.workitem.id.x(), !range !3
  %11 = zext nneg i32 %10 to i64
  %12 = getelementptr inbounds nuw [4 x i8], ptr addrspace(1) %9, i64 %11
  %13 = load float, ptr addrspace(1) %12, align 4, !invariant.load !2, !alias.scope !4, !noalias !7, !amdgpu.noclobber !2
  %.lhs.trunc = trunc nuw nsw i32 %10 to i16
  %14 = udiv i16 %.lhs.trunc, 3
  %.zext = zext nneg i16 %14 to i32
  %15 = call i32 @llvm.amdgcn.mul.u24.i32(i32 %.zext, i32 6)
  %16 = mul i16 %14, 3
  %.decomposed = sub i16 %.lhs.trunc, %16
  %.zext8 = zext nneg i16 %.decomposed to i32
  %17 = add nuw nsw i32 %15, %.zext8
  %18 = zext nneg i32 %17 to i64
  %19 = getelementptr inbounds nuw [4 x i8], ptr addrspace(1) %8, i64 %18
  store float %13, ptr addrspace(1) %19, align 4, !alias.scope !11, !noalias !12
  br label %NodeBlock

NodeBlock:                                        ; preds = %4
  %.load2027 = extractelement <4 x i64> %5, i64 1
  %20 = inttoptr i64 %.load2027 to ptr
  %21 = call i32 @llvm.amdgcn.mul.u24.i32(i32 %.zext, i32 3)
  %Pivot = icmp sge i16 %.decomposed, 1
  %22 = call { i1, i32 } @llvm.amdgcn.if.i32(i1 %Pivot)
  %23 = extractvalue { i1, i32 } %22, 0
  %24 = extractvalue { i1, i32 } %22, 1
  br i1 %23, label %LeafBlock30, label %Flow

LeafBlock30:                                      ; preds = %NodeBlock
  %SwitchLeaf31 = icmp eq i16 %.decomposed, 1
  %25 = call { i1, i32 } @llvm.amdgcn.if.i32(i1 %SwitchLeaf31)
  %26 = extractvalue { i1, i32 } %25, 0
  %27 = extractvalue { i1, i32 } %25, 1
  br i1 %26, label %52, label %Flow32

Flow32:                                           ; preds = %52, %LeafBlock30
  %28 = phi i64 [ %55, %52 ], [ poison, %LeafBlock30 ]
  %29 = phi ptr addrspace(1) [ %58, %52 ], [ poison, %LeafBlock30 ]
  %30 = phi i1 [ false, %52 ], [ true, %LeafBlock30 ]
  call void @llvm.amdgcn.end.cf.i32(i32 %27)
  br label %Flow

LeafBlock:                                        ; preds = %Flow
  %SwitchLeaf = icmp ne i16 %.decomposed, 0
  br label %Flow33

Flow34:                                           ; preds = %64, %Flow33
  %31 = phi i64 [ %66, %64 ], [ %46, %Flow33 ]
  %32 = phi ptr addrspace(1) [ %67, %64 ], [ %47, %Flow33 ]
  %33 = phi i32 [ %68, %64 ], [ %21, %Flow33 ]
  %34 = phi i1 [ false, %64 ], [ %59, %Flow33 ]
  call void @llvm.amdgcn.end.cf.i32(i32 %63)
  %35 = call { i1, i32 } @llvm.amdgcn.if.i32(i1 %34)
  %36 = extractvalue { i1, i32 } %35, 0
  %37 = extractvalue { i1, i32 } %35, 1
  br i1 %36, label %38, label %69

38:                                               ; preds = %Flow34
  %39 = addrspacecast ptr %20 to ptr addrspace(1)
  %40 = add i32 %21, 1
  %41 = zext nneg i32 %40 to i64
  %42 = zext nneg i32 %21 to i64
  %43 = getelementptr inbounds nuw [4 x i8], ptr addrspace(1) %39, i64 %42
  %44 = getelementptr inbounds nuw i8, ptr addrspace(1) %43, i64 4
  %45 = add i32 %40, 1
  br label %69

Flow:                                             ; preds = %Flow32, %NodeBlock
  %46 = phi i64 [ %28, %Flow32 ], [ poison, %NodeBlock ]
  %47 = phi ptr addrspace(1) [ %29, %Flow32 ], [ poison, %NodeBlock ]
  %48 = phi i1 [ %30, %Flow32 ], [ false, %NodeBlock ]
  %49 = call { i1, i32 } @llvm.amdgcn.else.i32.i32(i32 %24)
  %50 = extractvalue { i1, i32 } %49, 0
  %51 = extractvalue { i1, i32 } %49, 1
  br i1 %50, label %LeafBlock, label %Flow33

52:                                               ; preds = %LeafBlock30
  %53 = addrspacecast ptr %20 to ptr addrspace(1)
  %54 = add nuw nsw i32 %21, 2
  %55 = zext nneg i32 %54 to i64
  %56 = zext nneg i32 %21 to i64
  %57 = getelementptr inbounds nuw [4 x i8], ptr addrspace(1) %53, i64 %56
  %58 = getelementptr inbounds nuw i8, ptr addrspace(1) %57, i64 8
  br label %Flow32

Flow33:                                           ; preds = %LeafBlock, %Flow
  %59 = phi i1 [ true, %LeafBlock ], [ false, %Flow ]
  %60 = phi i1 [ %SwitchLeaf, %LeafBlock ], [ %48, %Flow ]
  call void @llvm.amdgcn.end.cf.i32(i32 %51)
  %61 = call { i1, i32 } @llvm.amdgcn.if.i32(i1 %60)
  %62 = extractvalue { i1, i32 } %61, 0
  %63 = extractvalue { i1, i32 } %61, 1
  br i1 %62, label %64, label %Flow34

64:                                               ; preds = %Flow33
  %65 = addrspacecast ptr %20 to ptr addrspace(1)
  %66 = zext nneg i32 %21 to i64
  %67 = getelementptr inbounds nuw [4 x i8], ptr addrspace(1) %65, i64 %66
  %68 = add nuw nsw i32 %21, 1
  br label %Flow34

69:                                               ; preds = %38, %Flow34
  %.sink = phi i32 [ %33, %Flow34 ], [ %45, %38 ]
  %.sink16.in = phi ptr addrspace(1) [ %32, %Flow34 ], [ %44, %38 ]
  %.sink13 = phi i64 [ %31, %Flow34 ], [ %41, %38 ]
  call void @llvm.amdgcn.end.cf.i32(i32 %37)
  %.load2228 = extractelement <4 x i64> %5, i64 2
  %70 = inttoptr i64 %.load2228 to ptr
  %71 = addrspacecast ptr %70 to ptr addrspace(1)
  %72 = addrspacecast ptr %20 to ptr addrspace(1)
  %.sink16 = load float, ptr addrspace(1) %.sink16.in, align 4, !invariant.load !2, !alias.scope !13, !noalias !14
  %73 = zext nneg i32 %.sink to i64
  %74 = getelementptr inbounds nuw [4 x i8], ptr addrspace(1) %71, i64 %73
  %75 = load float, ptr addrspace(1) %74, align 4, !invariant.load !2, !alias.scope !15, !noalias !16
  %76 = fmul float %.sink16, %75
  %77 = getelementptr inbounds nuw [4 x i8], ptr addrspace(1) %72, i64 %73
  %78 = load float, ptr addrspace(1) %77, align 4, !invariant.load !2, !alias.scope !13, !noalias !14
  %79 = getelementptr inbounds nuw [4 x i8], ptr addrspace(1) %71, i64 %.sink13
  %80 = load float, ptr addrspace(1) %79, align 4, !invariant.load !2, !alias.scope !15, !noalias !16
  %81 = fmul float %78, %80
  %82 = fsub float %76, %81
  %83 = getelementptr inbounds nuw i8, ptr addrspace(1) %19, i64 12
  store float %82, ptr addrspace(1) %83, align 4, !alias.scope !11, !noalias !12
  ret void
}
